// Computes the hashes that identify a job and its inputs.
#pragma once

#include "pipeline/pipeline.hpp"
#include "runtime/inputs.hpp"
#include "storage/output_log.hpp"

namespace midad {

/// Fills in `command` and `pipeline`. `settings` are the KEY=VALUE arguments of --set.
Provenance identify_job(const Pipeline& pipeline, const std::vector<std::string>& settings);
/// The provenance of one kind of output of `job`, such as a format with its options.
Provenance identify_output(Provenance job, const Value& kind);

/// Hashes input paths relative to an output directory, so that both can move together.
class PathHasher {
 public:
  explicit PathHasher(const std::filesystem::path& output_directory);

  uint64_t hash_path(const std::filesystem::path& path, uint64_t seed = 0);
  /// For a path on the command line, where "scans" and "scans/" are the same directory.
  uint64_t hash_argument(const std::filesystem::path& path, uint64_t seed);
  /// Whether `path` lies in the output directory or below it.
  bool contains_path(const std::filesystem::path& path);

 private:
  const std::string& get_relative_parent(const std::filesystem::path& path);

  std::filesystem::path output_directory_;
  std::optional<std::filesystem::path> cached_parent_;
  std::string relative_parent_;
};

/// Hashes the files of one input at a time. All pages of a file share one computation.
class InputHasher {
 public:
  /// `dependencies` replace those of `entry`.
  void set_input(const Entry& entry, const std::vector<std::string>& dependencies);

  uint64_t get_stamp() const { return stamp_; }
  /// The latest modification time among the files.
  uint64_t get_modified_time() const { return modified_time_; }
  /// Reads the files on first use.
  uint64_t get_content_hash();

 private:
  std::vector<std::string> files_;
  Value content_;
  uint64_t stamp_ = 0, modified_time_ = 0;
  std::optional<uint64_t> content_hash_;
};

}  // namespace midad
