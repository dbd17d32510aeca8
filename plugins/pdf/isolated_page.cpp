#include "pdf/isolated_page.hpp"

#include <qpdf/QPDFWriter.hh>

#include "lib/image_io/image_file.hpp"
#include "pdf/invisible_text.hpp"

namespace midad {
namespace {

constexpr double vector_dpi = 300, min_sharp_dpi = 140, max_dpi = 600;
constexpr double max_rendered_pixels = 100e6;
/// The limit for upsampling a scan that has text or graphics on top: about A4 at `vector_dpi`.
constexpr double max_upsampled_pixels = 9e6;

/// Pixels per unit of user space along the finer axis. A mask may be finer than its image.
double measure_resolution(const DrawnImage& image) {
  const auto& m = image.placement.m;
  double resolution = 0;
  for (const PdfObject& stream : {image.stream, get_entry(image.stream, "/Mask"), get_entry(image.stream, "/SMask")}) {
    const double width = get_number(get_entry(stream, "/Width")), height = get_number(get_entry(stream, "/Height"));
    check_pixel_count(static_cast<size_t>(std::clamp(width * height, 0.0, 1e18)), 1);
    resolution = std::max({resolution, width / std::hypot(m[0], m[3]), height / std::hypot(m[1], m[4])});
  }
  return resolution;
}

double choose_resolution(const VisibleContent& content, const PageView& view, bool has_vectors) {
  const double page_area = view.width * view.height, resolution_per_dpi = view.user_unit / 72;
  // The image with the most pixels decides, and not a small logo.
  double native_resolution = 0, max_pixel_count = 0, covered_area = 0;
  for (const auto& [id, image] : content.images) {
    if (!(image.get_area() > 0)) continue;
    const double resolution = measure_resolution(image), pixel_count = resolution * resolution * image.get_area();
    covered_area += image.get_area();
    if (pixel_count <= max_pixel_count) continue;
    max_pixel_count = pixel_count;
    native_resolution = resolution;
  }
  const bool is_scan = covered_area >= page_area / 2;
  double resolution = native_resolution;
  if (!is_scan) {
    resolution = covered_area > 0 && !has_vectors ? native_resolution : vector_dpi * resolution_per_dpi;
  } else if (has_vectors && native_resolution < min_sharp_dpi * resolution_per_dpi) {
    resolution = std::max(native_resolution,
                          std::min(vector_dpi * resolution_per_dpi, std::sqrt(max_upsampled_pixels / page_area)));
  }
  return std::min({resolution, max_dpi * resolution_per_dpi, std::sqrt(max_rendered_pixels / page_area)});
}

}  // namespace

IsolatedPage::IsolatedPage(QPDF& source, size_t index) : view(source.getAllPages().at(index)) {
  const PdfObject original = source.getAllPages()[index];
  const VisibleContent content = InvisibleTextFilter().filter_page(original);
  std::vector<PdfObject> annotations = get_items(get_entry(original, "/Annots"));
  std::erase_if(annotations, [](const PdfObject& item) { return get_name(get_entry(item, "/Subtype")) == "/Link"; });
  had_invisible_text = content.had_invisible_text;
  has_visible_text = content.has_text;
  has_annotations = !annotations.empty();
  pixels_per_unit = choose_resolution(content, view, has_visible_text || has_annotations || content.has_graphics);
  for (auto [id, image] : content.images) {
    if (has_only_filter(image.stream, "/DCTDecode")) jpeg_images.push_back(image.stream.getRawStreamData());
  }

  PdfObject page = view.make_page(), form = PdfObject::newDictionary();
  page.replaceKey("/Resources", content.resources);
  page.replaceKey("/Annots", PdfObject::newArray(annotations));
  page.replaceKey("/Group", get_entry(original, "/Group"));
  if (!content.edited_data) page.replaceKey("/Contents", get_entry(original, "/Contents"));
  for (const char* key : {"/DA", "/DR", "/Q", "/NeedAppearances"})
    form.replaceKey(key, get_entry(source.getRoot(), "/AcroForm", key));
  form.replaceKey("/Fields", PdfObject::newArray());
  const PdfObject catalog = PdfObject::newDictionary({{"/OCProperties", get_entry(source.getRoot(), "/OCProperties")},
                                                      {"/AcroForm", has_annotations ? form : PdfObject::newNull()}});

  QPDF target;
  target.emptyPDF();
  target.setSuppressWarnings(true);
  const auto copy_dictionary = [&](const PdfObject& dictionary) {
    const PdfObject temporary = source.makeIndirectObject(dictionary);
    PdfObject copy = target.copyForeignObject(temporary);
    source.replaceObject(temporary.getObjGen(), PdfObject::newNull());
    return copy;
  };
  page = copy_dictionary(page);
  if (content.edited_data) page.replaceKey("/Contents", target.newStream(*content.edited_data));
  target.addPage(page, false);
  for (const auto& [key, value] : get_entries(copy_dictionary(catalog))) target.getRoot().replaceKey(key, value);
  QPDFWriter writer(target);
  writer.setOutputMemory();
  writer.setStreamDataMode(qpdf_s_preserve);
  writer.setMinimumPDFVersion("1.7");
  writer.write();
  file = writer.getBufferSharedPointer();
}

}  // namespace midad
