#include "pdf/image_page.hpp"

#include <format>

#include "pdf/jpeg_metadata.hpp"
#include "pdf/text_layer.hpp"

namespace midad {
namespace {

struct PackedSamples {
  std::string bytes;
  int bit_depth = 8;
};

/// Rows of RGB, of grey, or of single bits if there is only black and white.
PackedSamples pack_samples(const cv::Mat& source) {
  const cv::Mat pixels = source.isContinuous() ? source : source.clone();
  std::string bytes(pixels.ptr<char>(), pixels.total() * pixels.elemSize());
  for (size_t i = 0; pixels.channels() == 3 && i < bytes.size(); i += 3) std::swap(bytes[i], bytes[i + 2]);
  if (pixels.channels() != 1 || cv::countNonZero((pixels > 0) & (pixels < 255)) > 0) return {bytes};
  const auto width = static_cast<size_t>(pixels.cols), row_bytes = (width + 7) / 8;
  std::string packed(row_bytes * static_cast<size_t>(pixels.rows), '\0');
  for (size_t i = 0; i < bytes.size(); ++i)
    packed[i / width * row_bytes + i % width / 8] |= static_cast<char>(bytes[i] & (0x80 >> (i % width % 8)));
  return {packed, 1};
}

/// From the unit square of a stored image, with y up, to that of the upright one.
Affine make_orientation_matrix(int orientation) {
  const int flip_code = (orientation - 1) % 4;
  const bool flip_x = flip_code == 1 || flip_code == 2, flip_y = flip_code >= 2;
  const Affine flip{{flip_x ? -1.0 : 1.0, 0, flip_x ? 1.0 : 0.0, 0, flip_y ? -1.0 : 1.0, flip_y ? 1.0 : 0.0}};
  return orientation > 4 ? flip.after({{0, -1, 1, -1, 0, 1}}) : flip;
}

/// In points.
cv::Size2d compute_page_size(const DecodedImage& image) {
  // Cameras write 72 or 96 dpi as a placeholder. The limits of a side are those of ISO 32000-1, annex C.
  constexpr double min_real_dpi = 100, default_dpi = 300, min_side = 3, max_side = 14400;
  const bool has_dpi = std::max(image.dpi_x, image.dpi_y) >= min_real_dpi;
  const double dpi_x = has_dpi ? image.dpi_x : default_dpi,
               dpi_y = has_dpi ? image.dpi_y : default_dpi / image.pixel_aspect;
  const cv::Size2d size(72 * image.pixels.cols / dpi_x, 72 * image.pixels.rows / dpi_y);
  const auto [shorter, longer] = std::minmax(size.width, size.height);
  const double scale = std::min(std::max(1.0, min_side / shorter), max_side / longer);
  return {std::max(scale * size.width, min_side), std::max(scale * size.height, min_side)};
}

}  // namespace

PdfObject make_image_page(QPDF& pdf, const Spool& spool, const DecodedImage& image, std::string_view file_bytes) {
  const auto jpeg = image.is_plain_jpeg ? strip_jpeg_metadata(file_bytes) : std::nullopt;
  const PackedSamples samples = jpeg ? PackedSamples() : pack_samples(image.pixels);
  PdfObject stream = jpeg ? pdf.newStream() : spool.make_stream(pdf, samples.bytes);
  if (jpeg) spool.store_jpeg(stream, *jpeg);
  const int orientation = jpeg ? image.orientation : 1;
  const cv::Size stored = orientation > 4 ? cv::Size(image.pixels.rows, image.pixels.cols) : image.pixels.size();
  const std::string entries = std::format(
      "<< /Type /XObject /Subtype /Image /Width {} /Height {} /BitsPerComponent {} /ColorSpace {} >>", stored.width,
      stored.height, samples.bit_depth, image.pixels.channels() == 3 ? "/DeviceRGB" : "/DeviceGray");
  for (const auto& [key, value] : PdfObject::parse(entries).getDictAsMap()) stream.getDict().replaceKey(key, value);

  const cv::Size2d size = compute_page_size(image);
  PdfObject page = PdfObject::parse(std::format(
      "<< /Type /Page /MediaBox [0 0 {:.6f} {:.6f}] /Resources << /XObject << >> >> >>", size.width, size.height));
  get_entry(page, "/Resources", "/XObject").replaceKey("/Scan", stream);
  const Affine placement = Affine{{size.width, 0, 0, 0, size.height, 0}}.after(make_orientation_matrix(orientation));
  page.replaceKey("/Contents", pdf.newStream("q " + format_matrix(placement) + " cm /Scan Do Q\n"));
  return pdf.makeIndirectObject(page);
}

}  // namespace midad
