#include "runtime/job.hpp"

#include "storage/files.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

fs::path resolve_directory(const fs::path& directory) {
  std::error_code error_code;
  const fs::path resolved = fs::weakly_canonical(fs::current_path() / directory, error_code);
  return (error_code ? directory : resolved) / "";
}

}  // namespace

Provenance identify_job(const Pipeline& pipeline, const std::vector<std::string>& settings) {
  const std::string name = fs::is_regular_file(pipeline.name) ? fs::canonical(pipeline.name).string() : pipeline.name;
  Provenance job{.command = hash_value(settings, hash_bytes(name)), .pipeline = pipeline.is_page_pipeline ? 1U : 0U};
  for (const Node& node : pipeline.nodes) {
    job.pipeline =
        hash_value(std::vector<Value>{node.type->name, node.inputs, node.settings, node.state}, job.pipeline);
    for (const Value& parameter : node.type->parameters.items()) {
      // An embedded file is in `settings`; of any other, `settings` has only the path.
      const Value& setting = node.settings[parameter["name"].text()];
      if (parameter["type"].text() == "file" && setting.kind() == MIDAD_TEXT)
        job.pipeline = combine_hashes(job.pipeline, hash_file(setting.text()));
    }
  }
  return job;
}

Provenance identify_output(Provenance job, const Value& kind) {
  job.command = hash_value(kind, job.command);
  job.pipeline = hash_value(kind, job.pipeline);
  return job;
}

PathHasher::PathHasher(const fs::path& output_directory) : output_directory_(resolve_directory(output_directory)) {}

const std::string& PathHasher::get_relative_parent(const fs::path& path) {
  if (const fs::path parent = path.parent_path(); cached_parent_ != parent) {
    cached_parent_ = parent;
    relative_parent_ = (resolve_directory(parent).lexically_relative(output_directory_) / "").string();
  }
  return relative_parent_;
}

uint64_t PathHasher::hash_path(const fs::path& path, uint64_t seed) {
  return hash_bytes(get_relative_parent(path) + path.filename().string(), seed);
}

uint64_t PathHasher::hash_argument(const fs::path& path, uint64_t seed) {
  std::error_code error_code;
  return hash_path(fs::is_directory(path, error_code) ? path / "" : path, seed);
}

bool PathHasher::contains_path(const fs::path& path) { return !get_relative_parent(path).starts_with("../"); }

void InputHasher::set_input(const Entry& entry, const std::vector<std::string>& dependencies) {
  std::vector<std::string> files{entry.source};
  files.append_range(dependencies);
  if (files == files_ && entry.content.raw() == content_.raw()) return;
  files_ = std::move(files);
  stamp_ = modified_time_ = 0;
  content_hash_.reset();
  content_ = entry.content;
  if (content_) {
    content_hash_ = stamp_ = hash_value(content_);
    modified_time_ = UINT64_MAX;
    return;
  }
  for (const std::string& file : files_) {
    const FileStatus status = get_file_status(file).value_or(FileStatus());
    for (const uint64_t field : {status.id, status.size, status.modified_time, status.changed_time})
      stamp_ = combine_hashes(stamp_, field);
    modified_time_ = std::max(modified_time_, status.modified_time);
  }
}

uint64_t InputHasher::get_content_hash() {
  if (!content_hash_) {
    uint64_t hash = 0;
    for (const std::string& file : files_) hash = combine_hashes(hash, hash_file(file));
    content_hash_ = hash;
  }
  return *content_hash_;
}

}  // namespace midad
