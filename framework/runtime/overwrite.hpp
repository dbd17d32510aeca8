// The overwrite rule: a job replaces only its own unchanged outputs, and never a file that it reads.
#pragma once

#include <functional>
#include <mutex>
#include <span>
#include <unordered_set>

#include "storage/files.hpp"
#include "storage/output_log.hpp"

namespace midad {

/// Throws if `output` is one of `inputs`, under any name.
void refuse_to_replace_inputs(const std::filesystem::path& output, std::span<const std::filesystem::path> inputs);

/// Once the `add_` functions have been called, the others are safe on any thread.
class OverwritePolicy {
 public:
  using Path = std::filesystem::path;
  using InputPredicate = std::function<bool(const Provenance&)>;

  /// `allows_overwrite` is the flag --overwrite. With `should_suggest_resume`, the refusal of an edited file names
  /// --resume.
  explicit OverwritePolicy(bool allows_overwrite, bool should_suggest_resume = false)
      : allows_overwrite_(allows_overwrite), should_suggest_resume_(should_suggest_resume) {}

  /// Declares a file that the job reads.
  void add_input(const Path& path);
  /// Declares that the job writes a result for `source`, so that the file of its earlier result may be reassigned.
  void add_source(uint64_t source) { sources_.insert(source); }
  bool has_source(uint64_t source) const { return sources_.contains(source); }

  /// Throws unless `path` is absent or the job with `provenance` may replace it.
  void check_replaceable(const Path& path, const Provenance& provenance);
  /// Checks again, since `path` may have changed during the run; then records the file and renames it.
  void commit_file(OutputFile& file, const Provenance& provenance, size_t failure_count = 0);

  /// The record of `path` if --resume retains it: it is up to date and without failures, or the user has edited it and
  /// its input is unchanged. `has_same_input` compares a recorded provenance with the current input.
  std::optional<OutputRecord> find_finished(const Path& path, const Provenance& provenance,
                                            const InputPredicate& has_same_input);
  /// The provenance in the latest record of `path`.
  std::optional<Provenance> find_provenance(const Path& path);
  /// Whether the job with `provenance` wrote `path`, and the file is unchanged since.
  bool is_unchanged_output(const Path& path, const Provenance& provenance);
  /// Whether `path` has no record and is older than its directory's log, as the outputs of release 0.2.0 are.
  bool predates_log(const Path& path);

 private:
  struct ExistingFile {
    std::optional<OutputRecord> record;
    bool is_unchanged = false;
  };

  OutputLog& get_log(const Path& file);
  std::vector<OutputRecord> find_records(const Path& path);
  ExistingFile inspect_file(const Path& path);
  bool is_same_job(const Provenance& recorded, const Provenance& current) const;

  bool allows_overwrite_, should_suggest_resume_;
  std::unordered_set<uint64_t> input_ids_, sources_;
  std::mutex logs_mutex_;
  std::unordered_map<std::string, OutputLog> logs_;
};

/// Whether two provenances have the same command line or the same resolved pipeline, whatever their inputs.
inline bool is_same_command(const Provenance& first, const Provenance& second) {
  return first.command == second.command || first.pipeline == second.pipeline;
}

}  // namespace midad
