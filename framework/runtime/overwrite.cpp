#include "runtime/overwrite.hpp"

#include <format>
#include <ranges>

#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

Error make_input_error(const fs::path& path) {
  return Error(path.string() + " is an input of this command, and is not overwritten; name another output");
}

/// OutputFile writes through a symbolic link, so the record belongs to the link's target.
fs::path resolve_link(const fs::path& path) { return fs::is_symlink(path) ? fs::weakly_canonical(path) : path; }

}  // namespace

void refuse_to_replace_inputs(const fs::path& output, std::span<const fs::path> inputs) {
  for (const fs::path& input : inputs) {
    if (is_same_file(input, output)) throw make_input_error(output);
  }
}

void OverwritePolicy::add_input(const Path& path) {
  if (const auto status = get_file_status(path)) input_ids_.insert(status->id);
}

OutputLog& OverwritePolicy::get_log(const Path& file) {
  const Path directory = file.parent_path();
  return logs_.try_emplace(directory.native(), directory).first->second;
}

std::vector<OutputRecord> OverwritePolicy::find_records(const Path& path) {
  const Path file = resolve_link(path);
  const std::lock_guard lock(logs_mutex_);
  return get_log(file).find_records(file.filename());
}

// A record precedes its rename, so after a kill the file on disk may be that of an earlier record.
OverwritePolicy::ExistingFile OverwritePolicy::inspect_file(const Path& path) {
  const std::vector<OutputRecord> records = find_records(path);
  if (records.empty()) return {};
  const uint64_t content = hash_file(path);
  for (const OutputRecord& record : records | std::views::reverse) {
    if (content != 0 && record.content == content) return {record, true};
  }
  return {records.back(), false};
}

bool OverwritePolicy::is_same_job(const Provenance& recorded, const Provenance& current) const {
  return is_same_command(recorded, current) && (recorded.source == current.source || has_source(recorded.source));
}

void OverwritePolicy::check_replaceable(const Path& path, const Provenance& provenance) {
  const auto status = get_file_status(path);
  if (!status) return;
  const bool is_input = input_ids_.contains(status->id);
  if (allows_overwrite_ && !is_input) return;
  const auto [record, is_unchanged] = inspect_file(path);
  const bool has_same_job = record && is_same_job(record->provenance, provenance);
  const bool can_resume = should_suggest_resume_ && has_same_job && !is_unchanged;
  if (is_input && can_resume)
    throw Error(path.string() + " is an edited input of this command, and is not overwritten; add --resume to keep it");
  if (is_input) throw make_input_error(path);
  // An empty file without a record, such as one from mktemp, holds nothing to lose.
  if (record ? has_same_job && is_unchanged : status->size == 0) return;
  const char* cause = !record ? "was not written by this job"
                      : !is_same_command(record->provenance, provenance)
                          ? "was written with another pipeline or options"
                      : !has_same_job ? "holds the result of another input"
                                      : "may have been edited since it was written";
  throw Error(std::format("{} {}, and is not overwritten; {}name another output, or add --overwrite to replace it",
                          path.string(), cause, can_resume ? "add --resume to keep it, " : ""));
}

void OverwritePolicy::commit_file(OutputFile& file, const Provenance& provenance, size_t failure_count) {
  file.flush();
  if (const auto status = get_file_status(file.get_partial_path())) {
    check_replaceable(file.get_path(), provenance);
    OutputLog::append_record(file.get_path(),
                             {provenance, hash_file(file.get_partial_path()), status->modified_time, failure_count});
  }
  file.commit();
}

std::optional<OutputRecord> OverwritePolicy::find_finished(const Path& path, const Provenance& provenance,
                                                           const InputPredicate& has_same_input) {
  const auto status = get_file_status(path);
  if (!status) return std::nullopt;
  const auto is_up_to_date = [&](const OutputRecord& record) {
    return record.provenance.pipeline == provenance.pipeline && record.failure_count == 0;
  };
  // The usual case needs no hash of the output: whether edited or not, the file is kept.
  if (const auto records = find_records(path); !allows_overwrite_ && records.size() == 1 && is_up_to_date(records[0]) &&
                                               records[0].modified_time == status->modified_time)
    return has_same_input(records[0].provenance) ? std::optional(records[0]) : std::nullopt;
  const auto [record, is_unchanged] = inspect_file(path);
  if (!record) return std::nullopt;
  const bool is_retained =
      is_unchanged ? is_up_to_date(*record) : !allows_overwrite_ && is_same_command(record->provenance, provenance);
  return is_retained && has_same_input(record->provenance) ? record : std::nullopt;
}

std::optional<Provenance> OverwritePolicy::find_provenance(const Path& path) {
  const std::vector<OutputRecord> records = find_records(path);
  return records.empty() ? std::nullopt : std::optional(records.back().provenance);
}

bool OverwritePolicy::is_unchanged_output(const Path& path, const Provenance& provenance) {
  const auto [record, is_unchanged] = inspect_file(path);
  return record && is_unchanged && is_same_job(record->provenance, provenance);
}

bool OverwritePolicy::predates_log(const Path& path) {
  const auto status = get_file_status(path);
  if (!status || !find_records(path).empty()) return false;
  const std::lock_guard lock(logs_mutex_);
  return status->modified_time < get_log(resolve_link(path)).get_start_time();
}

}  // namespace midad
