#include "lib/image_io/image_format.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "lib/files/files.hpp"
#include "lib/image_io/codecs.hpp"

using namespace std::string_view_literals;

namespace midad {
namespace {

/// Camera raw files are TIFF containers of sensor data, and text files can begin like a PNM header.
constexpr auto excluded_extensions = std::to_array<std::string_view>(
    {".txt", ".csv", ".tsv", ".xml", ".3fr", ".arw", ".cr2", ".dng", ".erf", ".iiq", ".nef", ".nrw", ".pef", ".srw"});

bool has_heif_brand(std::string_view bytes) {
  if (bytes.size() < 12 || bytes.substr(4, 4) != "ftyp") return false;
  const std::string_view box = bytes.substr(0, read_big_endian(bytes, 0, 4));
  constexpr std::array brands{"mif1"sv, "heic"sv, "heix"sv, "heim"sv, "heis"sv, "avif"sv};
  for (size_t offset = 8; offset + 4 <= std::min<size_t>(box.size(), 512); offset += 4) {
    if (std::ranges::contains(brands, box.substr(offset, 4))) return true;
  }
  return false;
}

bool has_bmp_header(std::string_view bytes) {
  constexpr std::array<uint32_t, 8> header_sizes{12, 16, 40, 52, 56, 64, 108, 124};
  return bytes.starts_with("BM") && std::ranges::contains(header_sizes, std::byteswap(read_big_endian(bytes, 14, 4)));
}

}  // namespace

std::optional<ImageFormat> detect_image_format(std::string_view bytes) {
  using enum ImageFormat;
  constexpr auto signatures = std::to_array<std::pair<std::string_view, ImageFormat>>({
      {"\x89PNG"sv, png},
      {"\xFF\xD8\xFF"sv, jpeg},
      {"II*\0"sv, tiff},
      {"MM\0*"sv, tiff},
      {"II+\0"sv, tiff},
      {"MM\0+"sv, tiff},
      {"GIF87a"sv, gif},
      {"GIF89a"sv, gif},
      {"\0\0\0\x0CjP  \r\n\x87\n"sv, jpeg2000},
      {"\xFF\x4F\xFF\x51"sv, jpeg2000},
  });
  for (const auto& [signature, format] : signatures) {
    if (bytes.starts_with(signature)) return format;
  }
  if (bytes.starts_with("RIFF") && bytes.size() >= 12 && bytes.substr(8, 4) == "WEBP") return webp;
  if (has_heif_brand(bytes)) return heif;
  if (has_bmp_header(bytes)) return bmp;
  return parse_pnm_max_value(bytes) ? std::optional(pnm) : std::nullopt;
}

std::optional<ImageFormat> detect_file_format(const std::filesystem::path& path) {
  // Opening a FIFO would block, or consume its data.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return std::nullopt;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  std::array<char, 512> header{};
  const ssize_t size = read(descriptor, header.data(), header.size());
  close(descriptor);
  return detect_image_format({header.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
}

size_t get_extension_rank(const std::filesystem::path& path) {
  const std::string extension = get_extension(path);
  if (extension.empty() || extension.contains(' ')) return std::string_view::npos;
  return std::string_view(MIDAD_IMAGE_EXTENSIONS " ").find(extension + " ");
}

bool has_image_extension(const std::filesystem::path& path) {
  return get_extension_rank(path) != std::string_view::npos;
}

bool is_image(const std::filesystem::path& path) {
  return has_image_extension(path) ||
         (!std::ranges::contains(excluded_extensions, get_extension(path)) && detect_file_format(path));
}

}  // namespace midad
