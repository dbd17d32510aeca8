// The png format: the images that a pipeline outputs.
#include <format>
#include <midad/document.hpp>
#include <midad/io.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>

#include "lib/image_io/image_file.hpp"

namespace midad {
namespace {

/// A value does not carry its type, so an image with no level above 1 counts as a Binary, whose foreground is black.
Value encode_image(const Value& value) {
  if (value.kind() != MIDAD_TENSOR || value.raw()->rank != 2 || value.raw()->element != MIDAD_U8)
    throw Error("the format png needs images; select a stage that outputs them with --stage ID");
  const Image image(value);
  const bool is_binary = std::ranges::all_of(image, [](uint8_t level) { return level <= 1; });
  return Value::from_bytes(encode_png(is_binary ? cv::Mat(view(image) == 0) : view(image)));
}

struct PngWriter {
  static constexpr auto name = "png";
  static constexpr auto summary =
      "The image that a pipeline outputs, or NAME.0001.png and so on for several. For text, the decoded scan.";
  static constexpr uint32_t flags = MIDAD_WRITER, writer_flags = MIDAD_WRITES_ONE_PAGE;
  static constexpr auto suffix = ".png", media_type = "image/png";
  using Extensions = ExtensionList<WriterExtension>;

  WriterResult operator()(const Page& page, const Document& document) const {
    WriterResult result;
    if (page.has(&Page::text)) {
      result.content = Value::from_bytes(encode_png(view(Image(document.scan))));
      return result;
    }
    Record files;
    for (const Line& line : page.lines) {
      const Value image = LineValue(line).value;
      if (!image) continue;
      if (page.lines.size() == 1) {
        result.content = encode_image(image);
      } else {
        if (document.target.empty()) throw Error("the page has several images; add -o DIRECTORY/");
        files.set(std::format(".{:04}.png", &line - page.lines.data() + 1), encode_image(image));
      }
    }
    result.sibling_files = files;
    result.is_omitted = !result.content;
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(PngWriter)

}  // namespace midad
