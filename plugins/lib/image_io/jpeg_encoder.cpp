#include "lib/image_io/jpeg_encoder.hpp"

#include <cstdio>
// jpeglib.h needs FILE.
#include <jpeglib.h>

#include <array>
#include <memory>
#include <midad/value.hpp>

namespace midad {

std::string encode_jpeg(const cv::Mat& pixels, int quality) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct state{};
  state.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr common) {
    std::array<char, JMSG_LENGTH_MAX> cause{};
    common->err->format_message(common, cause.data());
    throw Error(std::string("cannot encode JPEG: ") + cause.data());
  };
  jpeg_create_compress(&state);
  const std::unique_ptr<jpeg_compress_struct, decltype(&jpeg_destroy_compress)> guard(&state, jpeg_destroy_compress);
  unsigned char* buffer = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&state, &buffer, &size);
  state.image_width = static_cast<JDIMENSION>(pixels.cols);
  state.image_height = static_cast<JDIMENSION>(pixels.rows);
  state.input_components = pixels.channels();
  state.in_color_space = pixels.channels() == 1 ? JCS_GRAYSCALE : JCS_EXT_BGR;
  jpeg_set_defaults(&state);
  jpeg_set_quality(&state, quality, TRUE);
  jpeg_start_compress(&state, TRUE);
  for (int y = 0; y < pixels.rows; ++y) {
    auto* row = const_cast<JSAMPLE*>(pixels.ptr(y));
    jpeg_write_scanlines(&state, &row, 1);
  }
  jpeg_finish_compress(&state);
  const std::unique_ptr<unsigned char, decltype(&std::free)> bytes(buffer, std::free);
  return {reinterpret_cast<const char*>(bytes.get()), size};
}

}  // namespace midad
