// The decoders behind image_file.hpp. Each returns the stored pixel grid, with the file's own depth and channels in
// OpenCV's order and with straight alpha, and throws for damaged data.
#pragma once

#include <bit>
#include <charconv>
#include <optional>

#include "lib/image_io/image_file.hpp"

namespace midad {

inline constexpr size_t max_page_count = 10'000;

/// What a codec module exports. Every format but PNG and JPEG has a module, libmidad_codec_NAME.so, which is loaded
/// on first use, so that its libraries add nothing to the start-up time.
struct Codec {
  /// `page_id` is an element of `list_pages(bytes)`, or 0 if the format has no pages.
  DecodedImage (*decode)(std::string_view bytes, uint64_t page_id);
  /// Never empty. May stop once it exceeds `max_page_count`. Null for formats without pages.
  std::vector<uint64_t> (*list_pages)(std::string_view bytes) = nullptr;
};

DecodedImage decode_png(std::string_view bytes);
DecodedImage decode_jpeg(std::string_view bytes, bool keeps_colour);

/// Sets the orientation and, unless `decoded` has a better one, the resolution. `exif` starts with a TIFF header,
/// optionally after "Exif\0\0".
void apply_exif(DecodedImage& decoded, std::string_view exif);

/// `x` and `y` are pixels per unit. `units_per_inch` is 0 if they only state a ratio.
void set_resolution(DecodedImage& decoded, double x, double y, double units_per_inch);
/// For the ResolutionUnit tag of TIFF and EXIF.
inline double get_units_per_inch(int resolution_unit) {
  return resolution_unit == 2 ? 1 : resolution_unit == 3 ? 2.54 : 0;
}
inline constexpr double metres_per_inch = 0.0254;

cv::Mat convert_to_8_bits(cv::Mat pixels);
/// From four 8-bit channels, in which 255 is no ink, to BGR.
cv::Mat convert_inverted_cmyk(const cv::Mat& pixels);
/// For 8-bit pixels whose last channel is alpha.
void unpremultiply_alpha(cv::Mat& pixels);

/// 0 if `bytes` ends before `offset + size`.
inline uint32_t read_big_endian(std::string_view bytes, size_t offset, size_t size) {
  uint32_t value = 0;
  for (size_t i = 0; i < size && offset + size <= bytes.size(); ++i)
    value = value << 8 | static_cast<uint8_t>(bytes[offset + i]);
  return value;
}

/// The maximum sample value in a PBM, PGM or PPM header, or nullopt if `bytes` starts with none.
inline std::optional<unsigned> parse_pnm_max_value(std::string_view bytes) {
  if (bytes.size() < 3 || bytes[0] != 'P' || bytes[1] < '1' || bytes[1] > '6') return std::nullopt;
  const bool is_bitmap = bytes[1] == '1' || bytes[1] == '4';
  size_t offset = 2;
  unsigned value = 0;
  for (int field = 0; field < (is_bitmap ? 2 : 3); ++field) {
    size_t start = bytes.find_first_not_of(" \t\r\n", offset);
    while (start < bytes.size() && bytes[start] == '#')
      start = bytes.find_first_not_of(" \t\r\n", bytes.find_first_of("\r\n", start));
    if (start == offset || start >= bytes.size()) return std::nullopt;
    const auto [end, error] = std::from_chars(&bytes[start], bytes.data() + bytes.size(), value);
    if (error != std::errc() || value == 0) return std::nullopt;
    offset = static_cast<size_t>(end - bytes.data());
  }
  return is_bitmap ? 1 : value;
}

}  // namespace midad

extern "C" [[gnu::visibility("default")]] const midad::Codec midad_codec;
