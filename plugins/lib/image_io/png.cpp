#include <png.h>

#include <cstring>
#include <midad/value.hpp>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

struct PngReader {
  png_structp png;
  png_infop info;

  PngReader()
      : png(png_create_read_struct(
            PNG_LIBPNG_VER_STRING, nullptr,
            [](png_structp, png_const_charp cause) { throw Error(std::string("the PNG file is damaged: ") + cause); },
            [](png_structp, png_const_charp) {})),
        info(png_create_info_struct(png)) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }
};

void read_input(png_structp png, png_bytep buffer, size_t count) {
  auto& remaining = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > remaining.size()) throw Error("the PNG file is truncated");
  std::memcpy(buffer, remaining.data(), count);
  remaining.remove_prefix(count);
}

}  // namespace

DecodedImage decode_png(std::string_view bytes) {
  const PngReader reader;
  auto* const png = reader.png;
  auto* const info = reader.info;
  png_set_read_fn(png, &bytes, read_input);
  png_read_info(png, info);
  const auto width = png_get_image_width(png, info), height = png_get_image_height(png, info);
  check_pixel_count(width, height);
  png_set_expand(png);
  png_set_bgr(png);
  png_set_swap(png);
  const int pass_count = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  DecodedImage decoded{
      cv::Mat(static_cast<int>(height), static_cast<int>(width),
              CV_MAKETYPE(png_get_bit_depth(png, info) == 16 ? CV_16U : CV_8U, png_get_channels(png, info)))};
  png_uint_32 x_density = 0, y_density = 0;
  if (int unit = 0; png_get_pHYs(png, info, &x_density, &y_density, &unit) != 0)
    set_resolution(decoded, x_density, y_density, unit == PNG_RESOLUTION_METER ? metres_per_inch : 0);
  for (int pass = 0; pass < pass_count; ++pass) {
    for (int y = 0; y < decoded.pixels.rows; ++y) png_read_row(png, decoded.pixels.ptr(y), nullptr);
  }
  // The chunks after the pixels matter only for EXIF, so a file without IEND is still read.
  if (bytes.contains("eXIf")) png_read_end(png, info);
  png_uint_32 size = 0;
  if (png_bytep exif = nullptr; png_get_eXIf_1(png, info, &size, &exif) != 0)
    apply_exif(decoded, {reinterpret_cast<const char*>(exif), size});
  return decoded;
}

std::string encode_png(const cv::Mat& grey) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(grey.cols);
  image.height = static_cast<png_uint_32>(grey.rows);
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, grey.data, static_cast<png_int_32>(grey.step),
                                nullptr) == 0)
    throw Error(image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace midad
