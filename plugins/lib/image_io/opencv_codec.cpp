// BMP and PNM. Debian links OpenCV's codecs with over a hundred libraries, so no other format uses them.
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

// Failures are reported with the file's name instead.
[[maybe_unused]] const auto previous_log_level = cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);

DecodedImage decode(std::string_view bytes, uint64_t) {
  DecodedImage decoded{
      cv::imdecode(cv::_InputArray(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
                   cv::IMREAD_UNCHANGED)};
  const auto max_value = parse_pnm_max_value(bytes);
  if (decoded.pixels.empty()) throw Error(max_value ? "the PNM file is damaged" : "the BMP file is damaged");
  const auto read_field = [&](size_t offset) { return std::byteswap(read_big_endian(bytes, offset, 4)); };
  if (!max_value) {
    constexpr size_t header_size = 14, x_pixels_per_metre = 38, y_pixels_per_metre = 42;
    if (read_field(header_size) >= 40)
      set_resolution(decoded, read_field(x_pixels_per_metre), read_field(y_pixels_per_metre), metres_per_inch);
  } else if (bytes[1] >= '5' ? *max_value != 255 && *max_value != 65535 : *max_value > 255) {
    // OpenCV scales only bitmaps and 8-bit ASCII samples by the header's maximum.
    decoded.pixels.convertTo(decoded.pixels, CV_8U, 255.0 / *max_value);
  }
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode};
