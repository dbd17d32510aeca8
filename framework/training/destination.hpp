// The overwrite rule for models.
#pragma once

#include "training/trainer.hpp"

namespace midad {

/// Identifies the command, pipeline and data of a training in its history record. It has only 16 bits, so that the
/// data's names cannot be recovered from it.
uint16_t compute_job_id(const Pipeline& pipeline, const TrainingOptions& options);

/// Throws unless `options.model_path` is writable, is none of `input_files`, and is new, a model of the same job, or
/// any model with `options.allows_overwrite`.
void check_training_destination(const Pipeline& pipeline, const TrainingOptions& options,
                                std::span<const std::filesystem::path> input_files);

}  // namespace midad
