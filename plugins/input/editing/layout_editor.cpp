#include "input/layout_editor.hpp"

#include <opencv2/imgproc.hpp>

#include "input/directory_index.hpp"
#include "input/document_loader.hpp"
#include "input/editing/editable_file.hpp"
#include "input/labels.hpp"
#include "input/layout_fitting.hpp"
#include "input/scan_sources.hpp"
#include "lib/image_io/jpeg_encoder.hpp"

namespace midad {
namespace {

/// In the orientation that the layout's coordinates refer to.
DecodedImage read_scan(const PageEntry& entry) {
  const ScanSources sources(entry.unknown_fields);
  std::optional<Layout> layout = sources.layout.empty() ? std::nullopt : read_layout(sources.layout);
  if (!layout) return read_image_file(entry.source, entry.page_number, true);
  const std::filesystem::path file = sources.image.empty() ? find_image_by_name(sources.layout, layout->image_name)
                                                           : std::filesystem::path(sources.image);
  DecodedImage decoded = read_layout_image(*layout, file, true), grey = decoded;
  grey.pixels = to_grey(decoded.pixels);
  if (fit_layout(*layout, grey)) undo_orientation(decoded);
  return decoded;
}

}  // namespace

LayoutLocation LayoutEditor::locate_layout(const PageEntry& entry) {
  LayoutLocation location;
  location.path = ScanSources(entry.unknown_fields).layout;
  // XML with the image's stem may be other metadata.
  if (location.path != entry.source && !location.path.empty() && !may_be_layout(location.path)) location.path.clear();
  // A label that cannot be read counts too.
  if (location.path.empty())
    location.has_label = static_cast<bool>(catching([&] { return read_adjacent_label(entry.source); }));
  return location;
}

EditableLayout LayoutEditor::parse_layout(const LayoutContent& content) {
  return EditableFile(content).describe_layout(content.needs_text_only);
}

std::string LayoutEditor::edit_layout(const LayoutContent& content, const std::vector<LineChange>& changes) {
  EditableFile file(content);
  for (const LineChange& change : changes) file.apply_change(change);
  return file.serialize_document();
}

EncodedImage LayoutEditor::render_scan(const PageEntry& entry) {
  constexpr double max_side = 6000;
  constexpr int quality = 90;
  cv::Mat pixels = read_scan(entry).pixels;
  if (const double factor = max_side / std::max(pixels.cols, pixels.rows); factor < 1)
    cv::resize(pixels, pixels, {cvCeil(pixels.cols * factor), cvCeil(pixels.rows * factor)}, 0, 0, cv::INTER_AREA);
  EncodedImage image;
  image.media_type = "image/jpeg";
  image.bytes = Value::from_bytes(encode_jpeg(pixels, quality));
  return image;
}

}  // namespace midad
