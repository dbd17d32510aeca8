#include "session/editing/collection.hpp"

#include <format>
#include <ranges>
#include <set>

#include "runtime/format.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// Each with the reader that edits it.
std::vector<std::pair<std::string, const StageType*>> list_editable_formats(const Registry& registry) {
  std::vector<std::pair<std::string, const StageType*>> formats;
  for (const auto& [name, type] : registry.get_stages()) {
    const auto editor = type.find_extension<midad_editor>(MIDAD_EDITOR_EXTENSION);
    if (!editor) continue;
    if (!editor->formats || !editor->locate_layout || !editor->parse_layout || !editor->edit_layout ||
        !editor->render_scan)
      throw Error(std::format("the extension {} of the stage {} lacks a member", MIDAD_EDITOR_EXTENSION, name));
    for (const auto format : std::views::split(std::string_view(editor->formats), ' '))
      formats.emplace_back(std::string_view(format), &type);
  }
  if (formats.empty()) throw Error("no installed reader has the extension " MIDAD_EDITOR_EXTENSION);
  return formats;
}

bool is_among_pages(const Entry& entry) { return entry.page_count > 1 || entry.page_number > 1; }

}  // namespace

Collection::Collection(const Registry& registry, const fs::path& directory, const std::string& layout_format)
    : registry_(registry), directory_(fs::weakly_canonical(fs::absolute(directory))) {
  if (!fs::is_directory(directory)) throw Error(directory.string() + " is not a directory");
  const auto readers = list_editable_formats(registry);
  const auto formats = readers | std::views::keys | std::ranges::to<std::vector>();
  layout_format_ = layout_format.empty() ? formats.front() : layout_format;
  if (!std::ranges::contains(formats, layout_format_))
    throw registry.make_unknown_name_error("editable format", layout_format_, formats);
  for (const auto& [format, reader] : readers) {
    if (format == layout_format_ && !layout_reader_) layout_reader_ = std::make_shared<Stage>(*reader);
  }
  Stage writer(find_writer(registry, layout_format_));
  layout_suffix_ = get_writer_traits(writer).suffix;
}

std::array<fs::path, 2> Collection::list_layout_paths(const Entry& entry) const {
  const std::string suffix = (is_among_pages(entry) ? std::format("_{:04}", entry.page_number) : "") + layout_suffix_;
  return {fs::path(entry.source).replace_extension().string() + suffix, entry.source + suffix};
}

ScanFiles Collection::open_layout(const fs::path& path, const Entry& entry) {
  OpenRequest request;
  request.path = path;
  const std::lock_guard lock(reader_mutex_);
  Entry layout_entry = entry;
  layout_entry.description = open_input(*layout_reader_, request) ? read_next_entry(*layout_reader_) : Value();
  if (!layout_entry.description) throw Error(path.string() + " cannot be opened as a layout");
  const PageEntry page(layout_entry.description);
  layout_entry.reader = layout_reader_.get();
  layout_entry.source = page.source;
  layout_entry.dependencies = page.files;
  layout_entry.page_number = layout_entry.page_count = 1;
  return {layout_reader_, std::move(layout_entry)};
}

ScanList Collection::update_scans() {
  const auto request_time = std::chrono::steady_clock::now();
  {
    const std::lock_guard lock(listing_mutex_);
    if (!listing_time_ || request_time - *listing_time_ > std::chrono::seconds(1)) list_directory();
  }
  const std::lock_guard lock(mutex_);
  return scans_;
}

ScanList Collection::get_scans() {
  std::call_once(first_listing_, [&] {
    const std::lock_guard lock(listing_mutex_);
    if (!listing_time_) list_directory();
  });
  const std::lock_guard lock(mutex_);
  return scans_;
}

std::shared_ptr<Scan> Collection::find_scan(const std::string& id) {
  std::unique_lock lock(mutex_);
  if (scans_.empty()) {
    lock.unlock();
    get_scans();
    lock.lock();
  }
  const auto found = scans_by_id_.find(id);
  return found == scans_by_id_.end() ? nullptr : found->second;
}

void Collection::list_directory() {
  const auto inputs = std::make_shared<Inputs>(registry_, make_path_inputs({directory_.string()}), InputOptions());
  std::vector<ScanFiles> listed;
  // A writer puts the image of a page that is no file of its own beside the layout. Both stand for that page.
  std::map<std::string, size_t> side_files_by_layout;
  while (std::optional<Entry> entry = inputs->read_next_entry()) {
    const ScanFiles& files = listed.emplace_back(inputs, std::move(*entry));
    const std::string &layout = files.get_layout_path(), &source = files.get_entry().source;
    if (!layout.empty() && source != layout && source.starts_with(layout))
      side_files_by_layout.emplace(layout, listed.size() - 1);
  }
  std::vector<size_t> file_indices(listed.size());
  std::set<size_t> merged_indices;
  for (size_t i = 0; i < listed.size(); ++i) {
    file_indices[i] = i;
    if (side_files_by_layout.empty() || !listed[i].get_layout_path().empty()) continue;
    for (const fs::path& path : list_layout_paths(listed[i].get_entry()) | std::views::reverse) {
      const auto side_file = side_files_by_layout.extract(path.string());
      if (!side_file) continue;
      merged_indices.insert(file_indices[i] = side_file.mapped());
      break;
    }
  }

  const std::lock_guard lock(mutex_);
  const auto previous_scans = std::exchange(scans_by_id_, {});
  scans_.clear();
  for (size_t i = 0; i < listed.size(); ++i) {
    if (merged_indices.contains(i)) continue;
    const Entry& entry = listed[i].get_entry();
    const std::string name =
        entry.relative_path.string() + (is_among_pages(entry) ? std::format(", page {}", entry.page_number) : "");
    const std::string id = std::format("{:016x}", hash_bytes(name));
    const auto previous = previous_scans.find(id);
    if (previous != previous_scans.end()) previous->second->set_files(listed[file_indices[i]]);
    scans_.push_back(previous != previous_scans.end() ? previous->second
                                                      : std::make_shared<Scan>(id, name, listed[file_indices[i]]));
    scans_by_id_.emplace(id, scans_.back());
  }
  listing_time_ = std::chrono::steady_clock::now();
}

}  // namespace midad
