// Sends rows through writers to a callback, standard output, one file, or a directory that mirrors the inputs.
#pragma once

#include "runtime/flow.hpp"
#include "storage/files.hpp"
#include "storage/output_log.hpp"

namespace midad {

struct OutputOptions {
  std::vector<std::string> formats;  ///< Names of writers.
  std::string target;         ///< A directory if it ends in "/" or is one; otherwise a file, or empty for a stream.
  WriteCallback write_bytes;  ///< Receives the stream instead of standard output.
  bool is_resuming = false, is_pdfa = false;
  std::string existing_text = "replace";  ///< For PDF output: "replace" or "skip".
  size_t shard_number = 1, shard_count = 1;

  // Session::run sets these.
  bool allows_overwrite = false;
  Provenance job;                                     ///< From `identify_job`; required only with a `target`.
  std::vector<std::filesystem::path> pipeline_files;  ///< Never overwritten.
  std::vector<std::string> field_names;               ///< Of a form.

  bool is_in_shard(const Entry& entry) const { return entry.file_index % shard_count + 1 == shard_number; }
};

class Outputs {
 public:
  /// Throws, before any page is read, if the run would violate the overwrite rule. Afterwards `inputs` returns only the
  /// pages of this shard that have no finished result.
  static std::unique_ptr<Outputs> open(const Registry& registry, const OutputOptions& options, Inputs& inputs);
  Outputs() = default;
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;
  virtual ~Outputs() = default;

  virtual void write_page(const PageResult& page, const Value& row, size_t failure_count) = 0;
  /// Commits the open files; until then, existing ones are unchanged. Returns the failure count of the resumed run.
  virtual size_t finish_files() = 0;

 private:
  /// Called for every entry in order before it is loaded, concurrently with `write_page` for earlier ones. Returns
  /// false if an earlier run has written it, or if it belongs to another shard.
  virtual bool claim_entry(Entry& entry) = 0;
};

/// Throws if `path` exists and has one of the readers' `protected_suffixes`.
void refuse_to_replace_data(const Registry& registry, const std::filesystem::path& path);

std::unique_ptr<Outputs> open_file_output(const Registry& registry, const OutputOptions& options, Inputs& inputs);
std::unique_ptr<Outputs> open_directory_output(const Registry& registry, const OutputOptions& options, Inputs& inputs);

}  // namespace midad
