#include "pdf/jpeg_metadata.hpp"

#include <cstdint>

namespace midad {
namespace {

using namespace std::literals;

// The markers of ITU-T T.81, table B.1.
enum Marker : uint8_t {
  sof0 = 0xC0,
  sof2 = 0xC2,
  dht = 0xC4,
  rst0 = 0xD0,
  rst7 = 0xD7,
  eoi = 0xD9,
  sos = 0xDA,
  dri = 0xDD,
  app0 = 0xE0,
  app14 = 0xEE,
};

/// The offset of the next marker that is no restart marker, or the size of `jpeg`.
size_t find_marker(std::string_view jpeg, size_t offset) {
  for (; (offset = jpeg.find('\xFF', offset)) < jpeg.size() - 1; ++offset) {
    const auto code = static_cast<uint8_t>(jpeg[offset + 1]);
    if (code >= sof0 && code != 0xFF && (code < rst0 || code > rst7)) return offset;
  }
  return jpeg.size();
}

}  // namespace

std::optional<std::string> strip_jpeg_metadata(std::string_view jpeg) {
  if (!jpeg.starts_with("\xFF\xD8")) return std::nullopt;
  std::string stripped = "\xFF\xD8";
  bool has_scan = false;
  for (size_t offset = 2; (offset = find_marker(jpeg, offset)) + 4 <= jpeg.size();) {
    const auto get_byte = [&](size_t index) { return static_cast<uint8_t>(jpeg[offset + index]); };
    const uint8_t code = get_byte(1);
    if (code == eoi) break;
    size_t size = 2 + 256 * size_t{get_byte(2)} + get_byte(3);
    if (size < 4 || size > jpeg.size() - offset) return std::nullopt;
    if (code == sos) size = find_marker(jpeg, offset + size) - offset;
    has_scan |= code == sos;
    const std::string_view segment = jpeg.substr(offset, size), payload = segment.substr(4);
    // The JFIF and Adobe headers determine the colour transform.
    constexpr size_t header_size = 12;
    if (code == app0 && payload.starts_with("JFIF\0"sv) && payload.size() >= header_size + 2) {
      stripped.append("\xFF\xE0\x00\x10"sv).append(payload, 0, header_size).append(2, '\0');
    } else if (code == app14 && payload.starts_with("Adobe") && payload.size() >= header_size) {
      stripped.append("\xFF\xEE\x00\x0E"sv).append(payload, 0, header_size);
    } else if (code <= sof2 || code == dht || (code >= sos && code <= dri)) {
      stripped += segment;
    } else if (code < app0) {
      return std::nullopt;
    }
    offset += size;
  }
  return has_scan ? std::optional(stripped + "\xFF\xD9") : std::nullopt;
}

}  // namespace midad
