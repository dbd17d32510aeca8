// The model file: a pipeline with its includes, parameters and trained states.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

/// The file's bytes. A checkpoint is a model with the state of the unfinished training added.
std::string serialize_model(const Pipeline& pipeline, const Value& checkpoint = {});
/// Writes atomically.
void save_model(const Pipeline& pipeline, const std::filesystem::path& path, const Value& checkpoint = {});

/// A record with "pipeline", "includes", "stages", "history", and optionally "stage_versions" and "checkpoint".
/// Checks the format version.
Value read_model(const std::filesystem::path& path);

/// Checks only the header.
bool is_model(const std::filesystem::path& path);
/// Throws if the path cannot be written, or holds something other than a model.
void check_model_destination(const std::filesystem::path& path);

}  // namespace midad
