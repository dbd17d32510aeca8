// Output to a stream or to one file. A journal beside the partial file records how much of it is complete.
#include <format>
#include <midad/services.hpp>

#include "runtime/format.hpp"
#include "runtime/job.hpp"
#include "runtime/journal.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// A journal with this many pages is never discarded automatically.
constexpr size_t min_protected_pages = 1000;

class FileOutput : public Outputs {
 public:
  FileOutput(const Registry& registry, const OutputOptions& options, Inputs& inputs)
      : options_(options),
        inputs_(inputs),
        target_(options.target),
        partial_path_(OutputFile::make_partial_path(target_)),
        policy_(options.allows_overwrite, !options.is_resuming),
        format_(registry, options.formats.front(), options, policy_) {
    if (options.formats.size() > 1) throw Error("several formats need -o DIRECTORY/");
    if (options.is_resuming && target_.empty())
      throw Error("--resume needs -o, since standard output cannot be rewound");
    if (!partial_path_.empty()) {
      identify_inputs();
      if (fs::exists(target_)) check_existing_target();
      if (!format_.is_written_at_end() && !format_.is_single_page()) open_journal();
    }
    if (is_finished_) return;
    format_.begin_file(target_, progress_.byte_count, progress_.written_page_count);
    remaining_skip_count_ = progress_.page_count;
    resumed_failure_count_ = progress_.failure_count;
  }

  void write_page(const PageResult& page, const Value& row, size_t page_failure_count) override {
    format_.write_page(page, row);
    if (partial_path_.empty()) return;
    progress_.add_entry(page.entry);
    progress_.written_page_count += !page.find_error();
    progress_.failure_count += page_failure_count;
    if (!journal_) return;
    progress_.byte_count = format_.get_file()->preserve_partial_file();
    journal_->record_progress(progress_);
  }

  size_t finish_files() override {
    if (is_finished_) return resumed_failure_count_;
    format_.provenance.input_stamp = progress_.input_stamp;
    format_.provenance.input_content = progress_.input_content;
    format_.failure_count = progress_.failure_count;
    format_.finish_file();
    if (journal_) journal_->discard_progress();
    return resumed_failure_count_;
  }

 private:
  /// The hashes of the first pages of this shard, and the latest modification time among their files.
  struct InputDigest : Journal::Progress {
    uint64_t modified_time = 0;
  };

  bool claim_entry(Entry& entry) override {
    if (is_finished_ || !options_.is_in_shard(entry)) return false;
    if (remaining_skip_count_ > 0) {
      --remaining_skip_count_;
      return false;
    }
    if (!partial_path_.empty()) hash_entry(entry, true);
    return true;
  }

  void hash_entry(Entry& entry, bool includes_content) {
    hasher_.set_input(entry, entry.dependencies);
    // The output holds the source's name, so a renamed input is a changed one.
    entry.input_stamp = hash_bytes(entry.source, hasher_.get_stamp());
    if (includes_content) entry.input_content = hash_bytes(entry.source, hasher_.get_content_hash());
  }

  InputDigest digest_inputs(size_t max_pages, bool includes_content) {
    InputDigest digest;
    inputs_.scan_entries([&](Entry& entry) {
      if (!options_.is_in_shard(entry)) return true;
      hash_entry(entry, includes_content);
      digest.add_entry(entry);
      digest.modified_time = std::max(digest.modified_time, hasher_.get_modified_time());
      return digest.page_count < max_pages;
    });
    return digest;
  }

  bool has_same_inputs(size_t max_pages, uint64_t stamp, uint64_t content) {
    return digest_inputs(max_pages, false).input_stamp == stamp ||
           digest_inputs(max_pages, true).input_content == content;
  }

  void identify_inputs() {
    Provenance& provenance = format_.provenance;
    PathHasher path_hasher(partial_path_.parent_path());
    provenance.source = combine_hashes(options_.shard_number, options_.shard_count);
    inputs_.visit_named_paths(
        [&](const fs::path& path) { provenance.source = path_hasher.hash_argument(path, provenance.source); });
  }

  void check_existing_target() {
    const Provenance& provenance = format_.provenance;
    const auto recorded = policy_.find_provenance(target_);
    const bool is_own_output =
        recorded && is_same_command(*recorded, provenance) && recorded->source == provenance.source;
    if (is_own_output) inputs_.exclude_files([this](const fs::path& path) { return is_same_file(path, target_); });

    const auto protect_file = [&](const fs::path& path) {
      if (is_same_file(path, target_)) policy_.add_input(path);
    };
    std::ranges::for_each(options_.pipeline_files, protect_file);
    inputs_.visit_named_paths(protect_file);
    // A layout that this job wrote beside its image appears among that image's dependencies.
    const bool is_unchanged = policy_.is_unchanged_output(target_, provenance);
    inputs_.scan_entries([&](const Entry& entry) {
      protect_file(entry.source);
      if (!is_unchanged) std::ranges::for_each(entry.dependencies, protect_file);
      return true;
    });

    const auto has_same_input = [&](const Provenance& previous) {
      return has_same_inputs(SIZE_MAX, previous.input_stamp, previous.input_content);
    };
    const auto record =
        options_.is_resuming ? policy_.find_finished(target_, provenance, has_same_input) : std::nullopt;
    if (!record) return policy_.check_replaceable(target_, provenance);
    is_finished_ = true;
    resumed_failure_count_ = record->failure_count;
  }

  void open_journal() {
    const Provenance& provenance = format_.provenance;
    progress_.pipeline =
        combine_hashes(provenance.pipeline, combine_hashes(options_.shard_number, options_.shard_count));
    progress_.job = combine_hashes(provenance.command, provenance.source);
    Journal& journal = journal_.emplace(partial_path_);
    const Journal::Progress stored = journal.get_progress();
    if (is_finished_) return;
    if (options_.is_resuming && stored.page_count > 0) {
      resume_journal(stored, get_file_status(journal.get_path()).value_or(FileStatus()).modified_time);
    } else if (stored.page_count >= min_protected_pages) {
      throw make_journal_error(stored, "of a run that was stopped. Add --resume to continue it");
    }
    journal.record_progress(progress_);
  }

  /// Resumes after `stored` if its pages are up to date. Otherwise restarts, or throws if that would discard
  /// `min_protected_pages` or another job's pages.
  void resume_journal(Journal::Progress stored, uint64_t journal_time) {
    const bool has_same_pipeline = stored.is_legacy() || stored.pipeline == progress_.pipeline;
    InputDigest digest = digest_inputs(stored.page_count, false);
    const bool has_same_names = digest.input_names == stored.input_names;
    if (has_same_pipeline && has_same_names && digest.input_stamp != stored.input_stamp)
      digest = digest_inputs(stored.page_count, true);
    const bool has_same_content =
        stored.is_legacy() ? digest.modified_time <= journal_time
                           : digest.input_stamp == stored.input_stamp || digest.input_content == stored.input_content;
    if (has_same_pipeline && has_same_names && has_same_content) {
      log(std::format("Resuming after {} pages{}.", stored.page_count,
                      stored.is_legacy() ? ", which keep the results of release 0.2.0" : ""));
      if (stored.is_legacy()) stored.input_content = digest.input_content;
      stored.input_stamp = digest.input_stamp;
      stored.pipeline = progress_.pipeline;
      stored.job = progress_.job;
      progress_ = stored;
      return;
    }
    const bool is_same_job = stored.job == progress_.job || (has_same_pipeline && has_same_names);
    if (is_same_job && stored.page_count < min_protected_pages)
      return log("The pipeline or the inputs have changed, so the run restarts.");
    throw make_journal_error(
        stored, has_same_pipeline
                    ? "of a run that was stopped, and the inputs are not those that it read. Restore its inputs"
                    : "of a run with another pipeline, settings, format or shard. Repeat that command with --resume");
  }

  Error make_journal_error(const Journal::Progress& stored, std::string_view cause) const {
    return Error(std::format("{} holds {} pages {}, or delete it", partial_path_.string(), stored.page_count, cause));
  }

  const OutputOptions options_;
  Inputs& inputs_;
  const fs::path target_, partial_path_;  ///< The latter is empty for streams, devices and pipes.
  OverwritePolicy policy_;
  std::optional<Journal> journal_;
  Format format_;
  InputHasher hasher_;
  Journal::Progress progress_;
  size_t remaining_skip_count_ = 0, resumed_failure_count_ = 0;
  bool is_finished_ = false;  ///< --resume found the target up to date.
};

}  // namespace

std::unique_ptr<Outputs> open_file_output(const Registry& registry, const OutputOptions& options, Inputs& inputs) {
  return std::make_unique<FileOutput>(registry, options, inputs);
}

}  // namespace midad
