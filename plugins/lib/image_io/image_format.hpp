// Identifies image files by their content.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace midad {

enum class ImageFormat { png, jpeg, tiff, webp, gif, jpeg2000, heif, bmp, pnm };

/// In order of preference, where several images have the stem of one layout. A macro, so that it can be concatenated.
#define MIDAD_IMAGE_EXTENSIONS                                                                                       \
  ".png .jpg .jpeg .tif .tiff .bmp .webp .jp2 .jpx .jpf .j2k .j2c .jpc .jfif .jpe .jif .gif .heic .heif .hif .avif " \
  ".pbm .pgm .ppm .pnm .dib"

/// Orders paths by the position of their extension in `MIDAD_IMAGE_EXTENSIONS`; `npos` for any other extension.
size_t get_extension_rank(const std::filesystem::path& path);

/// `bytes` is a file's content, or at least its first 512 bytes.
std::optional<ImageFormat> detect_image_format(std::string_view bytes);
/// Also nullopt if `path` is not a readable, regular file.
std::optional<ImageFormat> detect_file_format(const std::filesystem::path& path);

bool has_image_extension(const std::filesystem::path& path);
/// True for an image extension, so that a damaged file is reported, and for image content under any other name.
bool is_image(const std::filesystem::path& path);

}  // namespace midad
