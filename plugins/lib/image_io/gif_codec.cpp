#include <gif_lib.h>

#include <memory>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

int read_input(GifFileType* gif, GifByteType* buffer, int size) {
  auto& remaining = *static_cast<std::string_view*>(gif->UserData);
  const size_t count = remaining.copy(reinterpret_cast<char*>(buffer), static_cast<size_t>(size));
  remaining.remove_prefix(count);
  return static_cast<int>(count);
}

void check_status(const GifFileType* gif, int status) {
  if (status == GIF_OK) return;
  const char* cause = GifErrorString(gif->Error);
  throw Error(std::string("the GIF file is damaged: ") + (cause ? cause : "invalid image descriptor"));
}

/// Consumes an extension record, and updates `transparent_index` if it is a graphics control block.
void read_extension(GifFileType* gif, int& transparent_index) {
  int code = 0;
  GifByteType* block = nullptr;
  check_status(gif, DGifGetExtension(gif, &code, &block));
  if (GraphicsControlBlock control{};
      block && code == GRAPHICS_EXT_FUNC_CODE && DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK)
    transparent_index = control.TransparentColor;
  while (block) check_status(gif, DGifGetExtensionNext(gif, &block));
}

/// BGRA, on a transparent canvas of the logical screen's size.
cv::Mat read_frame(GifFileType* gif, int transparent_index) {
  check_status(gif, DGifGetImageDesc(gif));
  const GifImageDesc& frame = gif->Image;
  const ColorMapObject* colour_map = frame.ColorMap ? frame.ColorMap : gif->SColorMap;
  if (!colour_map || frame.Width <= 0 || frame.Height <= 0)
    throw Error("the GIF file has no colour table or no pixels");
  const int width = std::max(gif->SWidth, frame.Left + frame.Width);
  const int height = std::max(gif->SHeight, frame.Top + frame.Height);
  check_pixel_count(static_cast<size_t>(width), static_cast<size_t>(height));
  std::array<cv::Vec4b, 256> palette{};
  for (int i = 0; i < std::min(colour_map->ColorCount, 256); ++i) {
    const auto [red, green, blue] = colour_map->Colors[i];
    palette[static_cast<size_t>(i)] = cv::Vec4b(blue, green, red, i == transparent_index ? 0 : 255);
  }
  cv::Mat4b pixels(height, width, cv::Vec4b());
  std::vector<GifPixelType> indices(static_cast<size_t>(frame.Width));
  using Passes = std::vector<std::pair<int, int>>;
  for (const auto& [first_row, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int y = first_row; y < frame.Height; y += step) {
      check_status(gif, DGifGetLine(gif, indices.data(), frame.Width));
      std::ranges::transform(indices, &pixels(frame.Top + y, frame.Left), [&](uint8_t i) { return palette[i]; });
    }
  }
  return pixels;
}

DecodedImage decode(std::string_view bytes, uint64_t) {
  const auto close = [](GifFileType* file) { DGifCloseFile(file, nullptr); };
  const std::unique_ptr<GifFileType, decltype(close)> gif(DGifOpen(&bytes, read_input, nullptr));
  if (!gif) throw Error("the GIF file has a damaged header");
  DecodedImage decoded;
  int transparent_index = NO_TRANSPARENT_COLOR;
  for (GifRecordType type{}; DGifGetRecordType(gif.get(), &type) == GIF_OK && type != TERMINATE_RECORD_TYPE;) {
    if (type == EXTENSION_RECORD_TYPE) {
      read_extension(gif.get(), transparent_index);
    } else if (decoded.pixels.empty()) {
      decoded.pixels = read_frame(gif.get(), transparent_index);
    } else {
      throw Error("the GIF file is an animation of several frames; save them as a TIFF");
    }
  }
  if (decoded.pixels.empty()) throw Error("the GIF file is truncated");
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode};
