// The reader of images and of ALTO and PAGE files. It pairs each image with its layout or label.
#include <format>
#include <midad/plugin.hpp>
#include <midad/services.hpp>

#include "input/directory_index.hpp"
#include "input/document_loader.hpp"
#include "input/labels.hpp"
#include "input/layout_editor.hpp"
#include "input/layout_file.hpp"
#include "input/scan_sources.hpp"
#include "lib/files/files.hpp"
#include "lib/image_io/image_file.hpp"
#include "lib/image_io/image_format.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

std::vector<std::string> read_line_texts(const fs::path& xml) {
  std::vector<std::string> texts;
  if (const auto layout = read_layout(xml)) {
    for (const LayoutLine& line : layout->lines) texts.push_back(line.text);
  }
  return texts;
}

Document load_labelled_image(const PageEntry& entry, const ScanSources& sources, bool allows_directory_labels) {
  const Value label = read_adjacent_label(entry.source);
  if (label && entry.page_count > 1) {
    throw Error(std::format("one label file covers its {} pages; list them in a manifest with a column \"page\"",
                            entry.page_count));
  }
  if (!label && !sources.manifest.empty())
    throw Error("it has no label; if " + sources.manifest +
                " is the manifest, name that file instead of the directory");
  if (!label && allows_directory_labels && !sources.plain_text_file.empty()) {
    throw Error("it has no label; " + sources.plain_text_file +
                " may be OCR output, so it is not read: rename checked labels from NAME.txt to NAME.gt.txt, or move "
                "the .txt files away to use the directory's name");
  }
  if (label || !allows_directory_labels || sources.directory_label.empty())
    return load_image_document(entry.source, entry.page_number, label);
  Document document = load_image_document(entry.source, entry.page_number, sources.directory_label);
  document.lines.front().is_directory_label = true;
  return document;
}

class ScanReader : public LayoutEditor {
 public:
  static constexpr auto name = "scans";
  static constexpr auto summary = "Reads images, ALTO and PAGE files, and the labels beside them.";
  static constexpr uint32_t flags = MIDAD_READER;
  static constexpr auto protected_suffixes = MIDAD_IMAGE_EXTENSIONS " .xml .txt .tru";
  using Extensions = ExtensionList<ReaderExtension, EditorExtension>;

  /// During a traversal, true without pages means that the file is read together with another one.
  bool open(const OpenRequest& request) {
    if (root_.native() != request.directory) paired_layout_.clear();
    root_ = request.directory;
    needs_labels_ = request.needs_labels;
    entry_ = {};
    const fs::path path = request.path;
    const std::string extension = get_extension(path);
    if (request.pixels || request.content) return false;
    if (extension == ".xml") return open_layout(path);
    if (is_image(path)) {
      open_image(path);
      return true;
    }
    return !root_.empty() && (to_lower_case(path.string()).ends_with(".gt.txt") || extension == ".tru" ||
                              (extension == ".txt" && get_index(path.parent_path()).is_plain_text_companion(path)));
  }

  std::optional<PageEntry> next() {
    if (entry_.page_number >= entry_.page_count) return std::nullopt;
    entry_.done_fraction = static_cast<double>(entry_.page_number++) / entry_.page_count;
    entry_.unknown_fields = Record(sources_);
    return entry_;
  }

  Document operator()(const PageEntry& entry, const OpenRequest& options) const {
    const ScanSources sources(entry.unknown_fields);
    if (!sources.layout.empty()) {
      if (auto document = load_layout_document(sources.layout, sources.image, options)) return std::move(*document);
      if (entry.source == sources.layout) throw Error("the XML is neither ALTO nor PAGE");
    }
    return options.needs_labels ? load_labelled_image(entry, sources, options.allows_directory_labels)
                                : load_image_document(entry.source, entry.page_number, {});
  }

 private:
  static constexpr size_t max_index_count = 256, layout_work_bytes = 1 << 20;

  /// Valid until the next call.
  DirectoryIndex& get_index(const fs::path& directory) {
    if (indexes_.size() == max_index_count && !indexes_.contains(directory)) indexes_.clear();
    return indexes_.try_emplace(directory, directory).first->second;
  }

  void open_image(const fs::path& image) {
    const fs::path directory = image.parent_path();
    DirectoryIndex& index = get_index(directory);
    if (!root_.empty() && index.has_ifn_enit_layout && get_extension(image) == ".bmp" &&
        !find_file(directory / "../tif" / image.stem(), ".tif").empty())
      return;
    const int page_count = count_pages(image);
    const std::vector<fs::path> layouts = page_count > 1 ? std::vector<fs::path>() : index.find_layouts(image);
    paired_layout_ = layouts.empty() || root_.empty() ? "" : layouts.front().native();
    set_entry(image, image, layouts.empty() ? fs::path() : select_layout(image, layouts), page_count);
    if (!needs_labels_ || index.has_labels || index.has_layouts()) return;
    if (!index.manifest.empty()) {
      sources_.manifest = index.manifest.string();
    } else if (!index.plain_text_files.empty()) {
      sources_.plain_text_file = index.plain_text_files.begin()->string();
    } else {
      sources_.directory_label = index.name;
    }
  }

  bool open_layout(const fs::path& xml) {
    if (!root_.empty() && xml.native() == std::exchange(paired_layout_, {})) return true;
    const auto match = get_index(get_owner_directory(xml)).find_image(xml);
    if (!match && !root_.empty()) return false;
    const fs::path image = match.value_or(fs::path());
    if (!image.empty() && count_pages(image) > 1) {
      // Each layout describes one page of it. Without labels, the traversal reads all of its pages anyway.
      if (needs_labels_ || !is_traversed(image)) set_entry(xml, image, xml, 1);
      return true;
    }
    if (!image.empty()) {
      if (is_traversed(image) && is_image(image) &&
          std::ranges::contains(get_index(image.parent_path()).find_layouts(image), get_file_key(xml), get_file_key))
        return true;
      const auto layouts = root_.empty() ? std::vector{xml} : get_index(get_owner_directory(xml)).find_layouts(image);
      // The traversal may have begun inside page/ or alto/.
      auto traversed_layouts = layouts;
      std::erase_if(traversed_layouts, [&](const fs::path& other) { return other != xml && !is_traversed(other); });
      if (traversed_layouts.empty() || traversed_layouts.front() != xml) return true;
      select_layout(image, traversed_layouts);
    }
    set_entry(xml, image, xml, 1);
    return true;
  }

  bool is_traversed(const fs::path& file) const {
    const auto is_below = [](const fs::path& path, const fs::path& directory) {
      const fs::path relative = path.lexically_normal().lexically_relative(directory.lexically_normal());
      return !relative.empty() &&
             std::ranges::none_of(relative, [](const fs::path& part) { return part.native().starts_with('.'); });
    };
    return !root_.empty() && (is_below(file, root_) || is_below(get_file_key(file), fs::canonical(root_)));
  }

  /// Returns the first of `layouts`. With labels, throws if the choice is ambiguous or the image was used before.
  fs::path select_layout(const fs::path& image, const std::vector<fs::path>& layouts) {
    const fs::path& selected = layouts.front();
    const auto make_conflict_error = [&](const fs::path& other) {
      return Error(std::format("{} has two layouts, {} and {}; keep only the one with the corrected text",
                               image.string(), other.string(), selected.string()));
    };
    for (const fs::path& other : std::span(layouts).subspan(1)) {
      if (needs_labels_ && selected.stem() != image.stem() && read_line_texts(other) != read_line_texts(selected))
        throw make_conflict_error(other);
      // Transkribus exports each page as page/NAME.xml and alto/NAME.xml.
      if (other.stem() != selected.stem())
        log(std::format("{} is not read, since its image has the layout {}", other.string(), selected.string()));
    }
    if (!needs_labels_) return selected;
    const fs::path& previous = layout_by_image_key_.try_emplace(get_file_key(image), selected).first->second;
    if (std::error_code error; previous != selected && !fs::equivalent(previous, selected, error))
      throw make_conflict_error(previous);
    return selected;
  }

  /// `source` is `image` or `layout`, either of which may be empty.
  void set_entry(const fs::path& source, const fs::path& image, const fs::path& layout, int page_count) {
    std::error_code error;
    const size_t file_size = fs::file_size(source, error);
    entry_.source = source.string();
    entry_.byte_count = error ? 0 : static_cast<double>(file_size + (layout.empty() ? 0 : layout_work_bytes));
    entry_.page_count = page_count;
    sources_ = {};
    if (layout.empty()) return;
    sources_.layout = layout.string();
    sources_.image = image.string();
    if (!image.empty()) entry_.files = {(source == layout ? image : layout).string()};
  }

  std::map<fs::path, DirectoryIndex> indexes_;
  std::map<fs::path, fs::path> layout_by_image_key_;
  fs::path root_;              ///< The directory that is being traversed; empty for a file that the user named.
  std::string paired_layout_;  ///< Of the last image. It usually comes next in a traversal, and needs no look-ups then.
  bool needs_labels_ = false;
  PageEntry entry_;
  ScanSources sources_;
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::ScanReader)
