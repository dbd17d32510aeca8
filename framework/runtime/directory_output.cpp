// Output to a directory: a file for each input, or for each page. Each appears atomically, with a record in the log.
#include <chrono>
#include <format>
#include <midad/services.hpp>

#include "runtime/format.hpp"
#include "runtime/job.hpp"
#include "runtime/output_namer.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

class DirectoryOutput : public Outputs {
 public:
  DirectoryOutput(const Registry& registry, const OutputOptions& options, Inputs& inputs)
      : options_(options),
        policy_(options.allows_overwrite, !options.is_resuming),
        formats_(create_formats(registry)),
        namer_(options.target, formats_),
        path_hasher_(options.target),
        targets_(formats_.size()) {
    for (const Format& format : formats_) provenances_.push_back(format.provenance);
    inputs.exclude_files([this](const fs::path& path) { return is_own_output(path); });
    fs::create_directories(options.target);
    if (!fs::is_empty(options.target)) check_existing_targets(registry, inputs);
  }

  void write_page(const PageResult& page, const Value& row, size_t page_failure_count) override {
    const Entry& entry = page.entry;
    for (size_t i = 0; i < formats_.size(); ++i) {
      Format& format = formats_[i];
      if (format.get_path() != entry.targets[i]) format.finish_file();
      if (entry.targets[i].empty()) continue;
      if (page.find_error() && (format.is_single_page() || (entry.page_number == 1 && entry.page_count <= 1))) {
        if (get_file_status(entry.targets[i]))
          log(std::format("midad: {} still holds an earlier result", entry.targets[i].string()));
        continue;
      }
      if (!format.get_file()) {
        format.begin_file(entry.targets[i]);
        format.provenance = get_provenance(entry, i);
        // Missing pages count as failures, so that --resume does not accept a partial file as finished.
        if (!format.is_single_page() && entry.page_count > 1)
          format.failure_count = static_cast<size_t>(entry.page_count) - 1;
      } else if (format.failure_count > 0 && entry.page_count > 1) {
        --format.failure_count;
      }
      format.write_page(page, row);
      format.failure_count += page_failure_count;
      if (format.is_single_page() || entry.page_number == entry.page_count) format.finish_file();
    }
  }

  size_t finish_files() override {
    for (Format& format : formats_) format.finish_file();
    if (legacy_file_count_ > 0) {
      log(std::format(
          "midad: {} file(s) in {} have no record of their input, and are kept as results of release 0.2.0; add "
          "--overwrite to read their inputs again",
          legacy_file_count_, options_.target));
    }
    return 0;
  }

 private:
  std::deque<Format> create_formats(const Registry& registry) {
    std::deque<Format> formats;
    for (const std::string& name : options_.formats) {
      if (!std::ranges::contains(formats, name, &Format::name)) formats.emplace_back(registry, name, options_, policy_);
    }
    return formats;
  }

  Provenance get_provenance(const Entry& entry, size_t index) const {
    return {provenances_[index].command, provenances_[index].pipeline, entry.source_hash, entry.input_stamp,
            entry.input_content};
  }

  /// Where the output directory is also traversed for inputs, the results of this command are not read.
  bool is_own_output(const fs::path& path) {
    if (!path_hasher_.contains_path(path)) return false;
    const auto recorded = policy_.find_provenance(path);
    return recorded &&
           std::ranges::any_of(provenances_, [&](const Provenance& own) { return is_same_command(*recorded, own); });
  }

  static bool is_among(const fs::path& file, const std::vector<fs::path>& paths) {
    return std::ranges::any_of(paths, [&](const fs::path& path) { return is_same_file(file, path); });
  }

  /// A layout that is written beside its image is not part of the input that produced it.
  void hash_entry(Entry& entry, const std::vector<fs::path>& paths) {
    std::vector<std::string> dependencies = entry.dependencies;
    std::erase_if(dependencies, [&](const std::string& file) { return is_among(file, paths); });
    input_hasher_.set_input(entry, dependencies);
    entry.source_hash = entry.content ? input_hasher_.get_stamp() : path_hasher_.hash_path(entry.source);
    entry.input_stamp = input_hasher_.get_stamp();
  }

  bool is_file_start(const Entry& entry, size_t index) const {
    return entry.is_first_page || formats_[index].is_single_page();
  }

  bool is_finished(const Entry& entry, size_t index, const fs::path& path) {
    const auto has_same_input = [&](const Provenance& recorded) {
      if (recorded.source == entry.source_hash && recorded.input_stamp == entry.input_stamp) return true;
      // An input that was moved keeps its result, unless that result belongs to another input of this run.
      return (recorded.source == entry.source_hash || !policy_.has_source(recorded.source)) &&
             recorded.input_content == input_hasher_.get_content_hash();
    };
    return options_.is_resuming && policy_.find_finished(path, get_provenance(entry, index), has_same_input);
  }

  /// Release 0.2.0 kept no log. Its results are newer than their inputs, and carry the format's signature if it has
  /// one. Without a signature, a file beside the input may be the user's.
  bool is_legacy_output(const Entry& entry, size_t index, const fs::path& path) {
    if (!options_.is_resuming || options_.allows_overwrite || !policy_.predates_log(path)) return false;
    const auto status = get_file_status(path);
    if (!status || status->modified_time < input_hasher_.get_modified_time()) return false;
    const Format& format = formats_[index];
    return format.has_signature() ? format.is_signed(path) && !is_same_file(path, entry.source)
                                  : !is_beside_source(entry, path);
  }

  static bool is_beside_source(const Entry& entry, const fs::path& path) {
    return is_same_file(fs::absolute(entry.source).parent_path(), path.parent_path());
  }

  /// A new layout must not conflict with the one beside the image, nor with a corrected result under another name.
  void check_single_layout(const Entry& entry, size_t index, const std::vector<fs::path>& paths,
                           const Registry& registry) {
    const fs::path& path = paths[index];
    const auto make_error = [&](const fs::path& layout) {
      return Error(std::format("{} already has the layout {}, so {} is not written; name another output directory",
                               entry.source, layout.string(), path.string()));
    };
    for (const fs::path layout : entry.dependencies) {
      if (layout.extension() == path.extension() && !is_among(layout, paths) && is_beside_source(entry, path))
        throw make_error(layout);
    }
    for (const fs::path& layout : namer_.list_alternative_paths(entry, index, registry)) {
      if (!get_file_status(layout) || std::ranges::contains(paths, layout)) continue;
      const auto recorded = policy_.find_provenance(layout);
      if (recorded && recorded->source == entry.source_hash && !policy_.is_unchanged_output(layout, *recorded))
        throw make_error(layout);
    }
  }

  void check_existing_targets(const Registry& registry, Inputs& inputs) {
    for (const fs::path& file : options_.pipeline_files) policy_.add_input(file);
    inputs.visit_named_paths([&](const fs::path& path) { policy_.add_input(path); });
    // These can be checked only once all inputs are known.
    std::vector<std::pair<std::string, Provenance>> replaced_files;
    OutputNamer namer(options_.target, formats_);
    inputs.scan_entries([&](Entry& entry) {
      const std::vector<fs::path>& paths = namer.assign_paths(entry);
      hash_entry(entry, paths);
      policy_.add_source(entry.source_hash);
      policy_.add_input(entry.source);
      for (const std::string& file : entry.dependencies) {
        bool is_own_layout = false;
        for (size_t i = 0; i < paths.size(); ++i)
          is_own_layout |= is_same_file(file, paths[i]) && policy_.is_unchanged_output(file, get_provenance(entry, i));
        if (!is_own_layout) policy_.add_input(file);
      }
      if (!options_.is_in_shard(entry) || entry.description.is_error()) return true;
      for (size_t i = 0; i < paths.size(); ++i) {
        if (!is_file_start(entry, i)) continue;
        const fs::file_status status = fs::status(paths[i]);
        if (fs::is_directory(status)) throw Error(paths[i].string() + " is a directory, and is not overwritten");
        if (!fs::exists(status) && formats_[i].is_single_page()) check_single_layout(entry, i, paths, registry);
        if (fs::exists(status) && !is_finished(entry, i, paths[i]) && !is_legacy_output(entry, i, paths[i]))
          replaced_files.emplace_back(paths[i].string(), get_provenance(entry, i));
      }
      return true;
    });
    for (const auto& [path, provenance] : replaced_files) policy_.check_replaceable(path, provenance);
  }

  bool claim_entry(Entry& entry) override {
    const std::vector<fs::path>& paths = namer_.assign_paths(entry);
    if (!options_.is_in_shard(entry)) return false;
    hash_entry(entry, paths);
    for (size_t i = 0; i < paths.size(); ++i) {
      if (!is_file_start(entry, i)) continue;
      const bool is_retained = is_finished(entry, i, paths[i]) || adopt_legacy_output(entry, i, paths[i]);
      targets_[i] = is_retained ? fs::path() : paths[i];
    }
    if (std::ranges::all_of(targets_, &fs::path::empty)) return false;
    entry.targets = targets_;
    entry.input_content = input_hasher_.get_content_hash();
    return true;
  }

  /// Records the input of a legacy file. Its content stays unknown, so it counts as edited and is never replaced.
  bool adopt_legacy_output(Entry& entry, size_t index, const fs::path& path) {
    if (entry.description.is_error() || !is_legacy_output(entry, index, path)) return false;
    entry.input_content = input_hasher_.get_content_hash();
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    OutputLog::append_record(fs::canonical(path), {.provenance = get_provenance(entry, index),
                                                   .modified_time = static_cast<uint64_t>(now.count())});
    ++legacy_file_count_;
    return true;
  }

  const OutputOptions options_;
  OverwritePolicy policy_;
  std::deque<Format> formats_;
  std::vector<Provenance> provenances_;  ///< The `command` and `pipeline` of each format.
  OutputNamer namer_;
  PathHasher path_hasher_;
  InputHasher input_hasher_;
  std::vector<fs::path> targets_;  ///< Of the file that is being claimed; empty where --resume retains the result.
  size_t legacy_file_count_ = 0;
};

}  // namespace

std::unique_ptr<Outputs> open_directory_output(const Registry& registry, const OutputOptions& options, Inputs& inputs) {
  return std::make_unique<DirectoryOutput>(registry, options, inputs);
}

}  // namespace midad
