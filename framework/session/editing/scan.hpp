// One page of the directory that is being edited, and the access to its layout file.
#pragma once

#include <midad/editing.hpp>
#include <mutex>

#include "runtime/inputs.hpp"
#include "storage/files.hpp"

namespace midad {

/// The file no longer has the state that a change was based on. Nothing was written.
struct ConflictError : Error {
  using Error::Error;
};

/// The files of a scan, and the calls of its reader's EditorExtension.
class ScanFiles {
 public:
  /// `reader_owner` keeps the reader of `entry` alive.
  ScanFiles(std::shared_ptr<const void> reader_owner, Entry entry);
  /// Throws unless a reader finds that page in `path`. It may take time in proportion to the size of the directory.
  static ScanFiles open_page(const Registry& registry, const std::filesystem::path& path, int page_number);

  const Entry& get_entry() const { return entry_; }
  /// Empty if it has none.
  const std::string& get_layout_path() const { return location_.path; }
  bool has_label() const { return location_.has_label; }

  EditableLayout parse_layout(const Value& bytes, bool needs_text_only = false) const;
  Value edit_layout(const Value& bytes, const std::vector<LineChange>& changes) const;
  EncodedImage render_scan() const;

 private:
  const midad_editor& get_editor() const;

  std::shared_ptr<const void> reader_owner_;
  Entry entry_;
  std::optional<midad_editor> editor_;
  LayoutLocation location_;
};

/// A layout file as it was at one moment.
struct LayoutSnapshot {
  ScanFiles files;
  Value bytes;  ///< Nothing if the scan has no layout.

  /// Changes whenever the content does.
  uint64_t compute_version() const;
  /// Has no lines if the scan has no layout.
  EditableLayout parse_layout(bool needs_text_only = false) const;
};

struct ScanSummary {
  struct UncertainLine {
    std::string id;
    double expected_error_count;
  };

  bool has_layout = false;
  std::string error;  ///< Why the scan or its layout cannot be read.
  size_t line_count = 0, checked_count = 0, ground_truth_count = 0;
  std::vector<UncertainLine> uncertain_lines;  ///< The most uncertain first.
};

/// Whether a recogniser may replace the line's text.
inline bool is_recognizable(const EditableLine& line) {
  return line.review_status == ReviewStatus::unchecked ||
         (line.review_status == ReviewStatus::unknown && line.text.empty());
}
inline bool is_ground_truth(const EditableLine& line) {
  return line.review_status != ReviewStatus::unchecked && !line.text.empty();
}

/// All members are thread-safe.
class Scan {
 public:
  Scan(std::string scan_id, std::string scan_name, ScanFiles files)
      : id(std::move(scan_id)), name(std::move(scan_name)), files_(std::move(files)) {}

  ScanFiles get_files() const;
  /// Ignores `files` without a layout while the current layout exists, since they may have been listed before it.
  void set_files(ScanFiles files);
  /// Shown in the summary until the scan has a layout.
  void set_recognition_error(std::string message);

  LayoutSnapshot read_layout() const;
  /// Applies the changes that `make_changes` derives from the current layout, and replaces the file atomically and
  /// durably. If another program writes the file meanwhile, it starts again.
  LayoutSnapshot update_layout(const std::function<std::vector<LineChange>(const EditableLayout&)>& make_changes);

  /// Parses the layout only if it has changed.
  std::shared_ptr<const ScanSummary> compute_summary();
  /// Null before the first `compute_summary`.
  std::shared_ptr<const ScanSummary> get_cached_summary() const;

  const std::string id, name;
  /// Held while a layout is created or updated.
  std::mutex write_mutex;

 private:
  mutable std::mutex mutex_;
  ScanFiles files_;
  std::string recognition_error_;
  std::shared_ptr<const ScanSummary> summary_;
  uint64_t summary_stamp_ = 0;
};

/// Writes `file` durably if `is_expected` still holds just before the rename, and returns whether it did.
bool commit_if(OutputFile& file, std::string_view bytes, const std::function<bool()>& is_expected);

}  // namespace midad
