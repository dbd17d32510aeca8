// Matches a checkpoint to the pipeline that is to resume it.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

std::filesystem::path get_checkpoint_path(const std::filesystem::path& model_path);

/// Whether `model` stores the nodes and parameters of `pipeline`. Parameters that a later release added are ignored.
bool has_same_stages(const Pipeline& pipeline, const Value& model);

/// If an update has changed the shipped `pipeline` since it wrote the checkpoint of `model_path`, replaces it by the
/// checkpoint's own, with `settings` applied.
void restore_shipped_pipeline(const Registry& registry, Pipeline& pipeline, const std::vector<std::string>& settings,
                              const std::filesystem::path& model_path);

}  // namespace midad
