#include "training/destination.hpp"

#include <format>

#include "pipeline/model.hpp"
#include "runtime/overwrite.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// Only the last two components of each path count, since history records up to release 0.2.0 list those.
uint16_t hash_job(std::string_view pipeline_name, const std::vector<std::string>& data, bool is_adaptation) {
  uint64_t hash = compute_fingerprint(fs::path(pipeline_name).filename().string(), is_adaptation ? 1 : 0);
  for (const std::string& name : data) {
    fs::path path = fs::path(name).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    hash = compute_fingerprint((path.parent_path().filename() / path.filename()).string(), hash + 1);
  }
  return static_cast<uint16_t>(hash);
}

bool is_result_of_job(const fs::path& model, uint16_t job_id) {
  const Value is_match = catching([&] {
    const Value history = read_model(model)["history"];
    if (history.size() == 0) return false;
    const Value& record = history.items().back();
    if (record["job"]) return record["job"].as<uint16_t>() == job_id;
    return record["data"] &&
           hash_job(record["pipeline"].text(), record["data"].as<std::vector<std::string>>(), false) == job_id;
  });
  return !is_match.is_error() && is_match.flag();
}

}  // namespace

uint16_t compute_job_id(const Pipeline& pipeline, const TrainingOptions& options) {
  return hash_job(pipeline.name, options.data, options.is_adaptation);
}

void check_training_destination(const Pipeline& pipeline, const TrainingOptions& options,
                                std::span<const fs::path> input_files) {
  refuse_to_replace_inputs(options.model_path, input_files);
  check_model_destination(options.model_path);
  if (options.allows_overwrite || !is_model(options.model_path)) return;
  if (!is_result_of_job(options.model_path, compute_job_id(pipeline, options))) {
    throw Error(std::format("{} is a model from another pipeline or other data; name another file, or add --overwrite",
                            options.model_path.string()));
  }
}

}  // namespace midad
