// Traverses files, directories and path lists, and offers each file to the readers, which list its pages.
#pragma once

#include <deque>
#include <functional>
#include <midad/io.hpp>
#include <optional>

#include "host/registry.hpp"
#include "runtime/standard_input.hpp"

namespace midad {

/// A file, a directory, "-" for a file or a list of paths on standard input, or data in memory.
struct Input {
  std::string path;    ///< With `content`, only the name that is printed as its source.
  Value content = {};  ///< The bytes of a file, a tensor of pixels, or a loaded Document.
};

std::vector<Input> make_path_inputs(const std::vector<std::string>& paths);
/// Throws if one of `paths`, other than "-", does not exist.
void require_existing_paths(const std::vector<std::string>& paths);

struct Entry;
/// Replaces a loaded Document, or error. Called on the threads that load pages.
using DocumentTransform = std::function<Value(const Entry&, Value)>;

/// One page that has not been loaded yet.
struct Entry {
  std::string source;
  int page_number = 1, page_count = 0;  ///< `page_count` is 0 if it is unknown.
  size_t byte_count = 0;                ///< The file's size, as an estimate of the work.
  std::filesystem::path relative_path;  ///< Relative to the directory that the user named.
  double done_fraction = -1;            ///< Of all inputs before this page; negative if it is unknown.
  const Stage* reader = nullptr;
  const DocumentTransform* transform_document = nullptr;
  Value description;                           ///< The reader's PageEntry, or an error.
  Value reader_options;                        ///< The second argument of the reader's call.
  Value content;                               ///< That of the Input, if the source is in memory.
  std::vector<std::filesystem::path> targets;  ///< For directory output: the file of each format.
  std::vector<std::string> dependencies;       ///< The other files that loading it reads, such as its layout.
  bool is_first_page = true;                   ///< False for a later page of the previous entry's file.
  size_t file_index = 0;                       ///< Counts the input files from 0; the pages of a file share one index.
  uint64_t source_hash = 0, input_stamp = 0, input_content = 0;  ///< As in Provenance; set by Outputs.
};

/// Returns a Document or an error. Thread-safe; the Inputs that produced `entry` must still exist.
Value load_document(const Entry& entry);

struct InputOptions {
  bool needs_labels = false;
  bool needs_whole_pages = false;  ///< A layout's page is one item, and is not cut into lines.
  bool is_training = false;        ///< Lines may lack their image: corpus text, or lines that are generated on demand.
  bool allows_directory_labels = true;            ///< A directory's name labels the images that have no other label.
  std::filesystem::path excluded_directory = {};  ///< Skipped if it lies inside a traversed directory.
  std::string existing_text = "replace";          ///< With "skip", pages that have text are not read.
  bool is_pdfa = false;  ///< The output is PDF/A, so readers refuse sources that cannot conform.
  DocumentTransform transform_document = {};
  int page_number = 0;  ///< If not 0, only this page of each file is read.
};

class Inputs {
 public:
  /// With `options.needs_labels`, throws if a path does not exist.
  Inputs(const Registry& registry, std::vector<Input> inputs, const InputOptions& options);

  /// `read_next_entry` returns only the entries that `predicate` accepts.
  void set_entry_filter(std::function<bool(Entry&)> predicate) { is_selected_ = std::move(predicate); }
  /// Files in a directory that `predicate` accepts are not offered to the readers.
  void exclude_files(std::function<bool(const std::filesystem::path&)> predicate) {
    is_excluded_ = std::move(predicate);
  }

  /// Visits the inputs' paths, with the list on standard input instead of "-". Data in memory is
  /// named by its hash. Call it before `read_next_entry`.
  void visit_named_paths(const std::function<void(const std::filesystem::path&)>& visitor);
  /// Visits the entries, unfiltered, while `visitor` returns true, and then rewinds. Call it before `read_next_entry`.
  void scan_entries(const std::function<bool(Entry&)>& visitor);
  /// The number of files that have been traversed, including filtered ones.
  size_t get_file_count() const { return file_count_; }

  /// The next page in order. Only the listings of the open directories are in memory. Not thread-safe.
  /// Without `may_wait`, it also returns nothing if the next path has not arrived on standard input.
  std::optional<Entry> read_next_entry(bool may_wait = true);
  /// Whether the last `read_next_entry` returned nothing for that reason.
  bool is_waiting() const { return is_waiting_; }

 private:
  /// A directory's sorted names, packed into one string to save memory.
  struct DirectoryListing {
    explicit DirectoryListing(std::filesystem::path directory);
    std::filesystem::path path;
    std::string names;
    std::vector<uint32_t> offsets;
    size_t next_index = 0;
  };

  void detect_standard_input();
  void spool_path_list();
  void rewind_inputs();
  void report_unread_files();
  std::optional<Entry> read_unfiltered_entry();
  std::optional<Input> read_next_input();
  void open_path(const std::filesystem::path& path);
  void open_content(const Input& input);
  OpenRequest make_content_request(const Input& input) const;
  bool select_reader(const OpenRequest& request);
  Error make_unsupported_file_error() const;
  Entry make_entry(Value description);

  const Registry& registry_;
  std::vector<Input> inputs_;
  bool has_path_list_, is_standard_input_detected_ = false, may_wait_ = true, is_waiting_ = false;
  int selected_page_number_;
  size_t next_input_index_ = 0;
  OpenRequest request_template_;
  Value reader_options_;
  std::filesystem::path excluded_directory_;
  DocumentTransform transform_document_;
  std::function<bool(Entry&)> is_selected_;
  std::function<bool(const std::filesystem::path&)> is_excluded_;
  std::deque<Stage> readers_;
  std::vector<DirectoryListing> directories_;
  Input current_input_;
  Stage* current_reader_ = nullptr;
  StandardInput standard_input_;
  size_t file_count_ = 0, unread_file_count_ = 0;
  std::string previous_source_;
  int previous_page_number_ = 0;
  std::filesystem::path first_unread_file_;
};

}  // namespace midad
