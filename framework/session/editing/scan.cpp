#include "session/editing/scan.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <format>

#include "session/editing/suggestions.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr size_t max_layout_bytes = size_t{256} << 20;

Value make_content(const std::string& path, const Value& bytes, bool needs_text_only) {
  LayoutContent content;
  content.path = path;
  content.bytes = bytes;
  content.needs_text_only = needs_text_only;
  return content;
}

/// Changes with each write or replacement of the file. 0 if there is none.
uint64_t compute_stamp(const fs::path& path) {
  const auto status = get_file_status(path);
  if (!status) return 0;
  return combine_hashes(combine_hashes(status->id, status->size),
                        combine_hashes(status->modified_time, status->changed_time));
}

/// A file or directory that is open for `fsync` or `flock`. Both return whether they succeeded.
class FileHandle {
 public:
  explicit FileHandle(const fs::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  FileHandle(const FileHandle&) = delete;
  FileHandle& operator=(const FileHandle&) = delete;
  ~FileHandle() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool sync_to_disk() const { return fsync(descriptor_) == 0; }
  bool wait_for_lock() const { return flock(descriptor_, LOCK_EX) == 0; }

 private:
  int descriptor_;
};

}  // namespace

bool commit_if(OutputFile& file, std::string_view bytes, const std::function<bool()>& is_expected) {
  file.write(bytes);
  file.flush();
  if (!FileHandle(file.get_partial_path()).sync_to_disk())
    throw Error(std::format("cannot write {}: {}", file.get_path().string(), std::strerror(errno)));
  if (!is_expected()) return false;
  file.commit();
  // Some file systems cannot synchronise a directory.
  FileHandle(fs::absolute(file.get_path()).parent_path()).sync_to_disk();
  return true;
}

ScanFiles::ScanFiles(std::shared_ptr<const void> reader_owner, Entry entry)
    : reader_owner_(std::move(reader_owner)), entry_(std::move(entry)) {
  if (entry_.description.is_error()) return;
  editor_ = entry_.reader->get_type().find_extension<midad_editor>(MIDAD_EDITOR_EXTENSION);
  if (!editor_) return;
  const Value location = Value::adopt(editor_->locate_layout(entry_.reader->get_instance(), entry_.description.raw()));
  if (location.is_error()) {
    entry_.description = location;
  } else {
    location_ = LayoutLocation(location);
  }
}

ScanFiles ScanFiles::open_page(const Registry& registry, const fs::path& path, int page_number) {
  const auto inputs = std::make_shared<Inputs>(registry, make_path_inputs({path.string()}), InputOptions());
  while (std::optional<Entry> entry = inputs->read_next_entry()) {
    entry->description = std::move(entry->description).checked();
    if (entry->page_number == page_number) return {inputs, std::move(*entry)};
  }
  throw Error(std::format("{} has no page {}", path.string(), page_number));
}

const midad_editor& ScanFiles::get_editor() const {
  Value(entry_.description).checked();
  if (!editor_) throw Error(entry_.source + " has not been read yet");
  return *editor_;
}

EditableLayout ScanFiles::parse_layout(const Value& bytes, bool needs_text_only) const {
  const Value content = make_content(location_.path, bytes, needs_text_only);
  return EditableLayout(
      Value::adopt(get_editor().parse_layout(entry_.reader->get_instance(), content.raw())).checked());
}

Value ScanFiles::edit_layout(const Value& bytes, const std::vector<LineChange>& changes) const {
  const Value content = make_content(location_.path, bytes, false), list = changes;
  return Value::adopt(get_editor().edit_layout(entry_.reader->get_instance(), content.raw(), list.raw())).checked();
}

EncodedImage ScanFiles::render_scan() const {
  const midad_editor& editor = get_editor();
  return EncodedImage(
      Value::adopt(editor.render_scan(entry_.reader->get_instance(), entry_.description.raw())).checked());
}

uint64_t LayoutSnapshot::compute_version() const { return bytes ? hash_bytes(bytes.get_bytes()) : 0; }

EditableLayout LayoutSnapshot::parse_layout(bool needs_text_only) const {
  return bytes ? files.parse_layout(bytes, needs_text_only) : EditableLayout();
}

ScanFiles Scan::get_files() const {
  const std::lock_guard lock(mutex_);
  return files_;
}

void Scan::set_files(ScanFiles files) {
  const std::lock_guard lock(mutex_);
  if (!files.get_layout_path().empty() || !get_file_status(files_.get_layout_path())) files_ = std::move(files);
}

void Scan::set_recognition_error(std::string message) {
  const std::lock_guard lock(mutex_);
  recognition_error_ = std::move(message);
  summary_.reset();
}

LayoutSnapshot Scan::read_layout() const {
  LayoutSnapshot snapshot{get_files(), {}};
  Value(snapshot.files.get_entry().description).checked();
  const fs::path path = snapshot.files.get_layout_path();
  if (get_file_status(path)) snapshot.bytes = Value::from_bytes(read_file(path, max_layout_bytes));
  return snapshot;
}

LayoutSnapshot Scan::update_layout(const std::function<std::vector<LineChange>(const EditableLayout&)>& make_changes) {
  constexpr int max_attempt_count = 5;
  const std::lock_guard lock(write_mutex);
  const fs::path path = get_files().get_layout_path();
  // Other editors wait for this lock. Other programs, and file systems without locks, rely on the comparison below.
  const FileHandle directory(path.parent_path());
  directory.wait_for_lock();
  for (int attempt = 0; attempt < max_attempt_count; ++attempt) {
    const uint64_t stamp = compute_stamp(path);
    LayoutSnapshot snapshot = read_layout();
    if (!snapshot.bytes) throw ConflictError(name + " has no layout file");
    const std::vector<LineChange> changes = make_changes(snapshot.parse_layout());
    if (changes.empty()) return snapshot;
    const Value bytes = snapshot.files.edit_layout(snapshot.bytes, changes);

    const fs::perms permissions = fs::status(path).permissions();
    if ((permissions & fs::perms::owner_write) == fs::perms::none || access(path.c_str(), W_OK) != 0)
      throw Error(path.string() + " is read-only");
    OutputFile file(path);
    std::error_code unsupported;
    fs::permissions(file.get_partial_path(), permissions, unsupported);
    // The content is compared too, since time stamps may be coarse.
    const auto is_unchanged = [&] {
      return read_file(path, max_layout_bytes) == snapshot.bytes.get_bytes() && compute_stamp(path) == stamp;
    };
    if (commit_if(file, bytes.get_bytes(), is_unchanged)) return {std::move(snapshot.files), bytes};
  }
  throw ConflictError("another program keeps changing the layout of " + name);
}

std::shared_ptr<const ScanSummary> Scan::get_cached_summary() const {
  const std::lock_guard lock(mutex_);
  return summary_;
}

std::shared_ptr<const ScanSummary> Scan::compute_summary() {
  std::unique_lock lock(mutex_);
  const uint64_t stamp = compute_stamp(files_.get_layout_path());
  if (summary_ && stamp == summary_stamp_) return summary_;
  const auto summary = std::make_shared<ScanSummary>();
  summary->has_layout = stamp != 0;
  if (!summary->has_layout) summary->error = recognition_error_;
  lock.unlock();
  try {
    const EditableLayout layout = read_layout().parse_layout(true);
    summary->line_count = layout.lines.size();
    summary->checked_count =
        static_cast<size_t>(std::ranges::count(layout.lines, ReviewStatus::checked, &EditableLine::review_status));
    summary->ground_truth_count = static_cast<size_t>(std::ranges::count_if(layout.lines, is_ground_truth));
    summary->uncertain_lines = rank_uncertain_lines(layout.lines);
  } catch (const std::exception& exception) {
    summary->error = exception.what();
  }
  lock.lock();
  summary_stamp_ = stamp;
  return summary_ = summary;
}

}  // namespace midad
