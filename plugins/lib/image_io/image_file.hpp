// Decodes image files into upright pixels of 8 bits, and encodes PNG. Every failure throws with its cause.
#pragma once

#include <filesystem>
#include <midad/value.hpp>
#include <opencv2/core.hpp>
#include <optional>

namespace midad {

struct DecodedImage {
  cv::Mat pixels;               ///< Grey, or blue, green and red. Never resampled.
  double dpi_x = 0, dpi_y = 0;  ///< Of `pixels`; 0 if the file states no resolution.
  double pixel_aspect = 1;      ///< A pixel's height divided by its width. A file may state it without a resolution.
  int orientation = 1;          ///< The EXIF orientation that has been applied to `pixels`.
  bool is_plain_jpeg = false;   ///< The file is a JPEG in grey or three colours.
};

/// More than one only for TIFF and HEIF. A file that cannot be read has one page, whose `read_image_file` throws.
int count_pages(const std::filesystem::path& path);
/// Pages count from 1. The time does not depend on `page`.
DecodedImage read_image_file(const std::filesystem::path& path, int page, bool keeps_colour);
/// Restores the stored pixel grid, as a program that ignores the orientation tag shows it.
void undo_orientation(DecodedImage& decoded);
inline cv::Mat read_image(const std::filesystem::path& path, int page = 1) {
  return read_image_file(path, page, false).pixels;
}
/// The id of each page of a file in memory. Never empty.
std::vector<uint64_t> list_image_pages(std::string_view bytes);
/// A page of a file in memory; by default the first.
DecodedImage decode_image(std::string_view bytes, bool keeps_colour = false, std::optional<uint64_t> page_id = {});

/// From any depth, and from OpenCV's channels with or without alpha.
cv::Mat to_grey(const cv::Mat& pixels);

inline constexpr size_t max_image_pixels = size_t{1} << 30;
/// Throws for an image that is too large, before memory is allocated for it.
inline void check_pixel_count(size_t width, size_t height) {
  if (width * height > max_image_pixels)
    throw Error("the image is larger than the limit of " + std::to_string(max_image_pixels) + " pixels",
                MIDAD_LIMIT_EXCEEDED);
}

std::string encode_png(const cv::Mat& grey);

}  // namespace midad
