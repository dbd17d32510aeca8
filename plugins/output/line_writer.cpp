// The lines format: an image and a label file for each line, and a manifest that lists them.
#include <filesystem>
#include <format>
#include <midad/io.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>

#include "lib/geometry/strip.hpp"
#include "lib/image_io/image_file.hpp"
#include "lib/page_export/resolved_page.hpp"
#include "lib/text/table.hpp"

namespace midad {
namespace {

/// The image that the pipeline read, if the reader supplied the line; else a crop of the scan.
Image get_line_image(const Line& line, size_t index, const Document& document) {
  if (const InputLine* input = find_input_line(line, index, document); input && input->image)
    return Image(Value(input->image).checked());
  Image scan(document.scan);
  if (line.baseline.empty() && line.polygon.empty()) return scan;
  return crop_line(view(scan),
                   measure_line(to_points(line.baseline), to_points(line.polygon), line.above + line.below));
}

struct LineWriter {
  static constexpr auto name = "lines";
  static constexpr auto summary = "A PNG and a .gt.txt file for each line, and their manifest NAME.lines.csv.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".lines.csv";
  using Extensions = ExtensionList<WriterExtension>;

  static std::string begin(const WriterOptions&) { return "file,text\n"; }

  WriterResult operator()(const Page& page, const Document& document) const {
    if (document.target.empty()) throw Error("the format lines writes several files; add -o DIRECTORY/");
    if (!page.has(&Page::error) && !page.has(&Page::text))
      throw Error("this format holds text, but the pipeline's output is not a reading");
    const std::filesystem::path target = std::filesystem::path(document.target).filename();
    const std::string stem = target.native().ends_with(suffix)
                                 ? target.native().substr(0, target.native().size() - std::string_view(suffix).size())
                                 : target.stem().native();
    std::vector<Line> lines = page.lines;
    if (!page.has(&Page::lines) && !page.fields) lines.emplace_back().text = page.text;
    std::string manifest;
    Record files;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (lines[i].text.empty()) continue;
      const std::string ending = std::format(".line-{:04}-{:04}", document.index + 1, i + 1),
                        text = make_printable(lines[i].text);
      files.set(ending + ".png", Value::from_bytes(encode_png(view(get_line_image(lines[i], i, document)))));
      files.set(ending + ".gt.txt", text + "\n");
      manifest += format_csv_cell(stem + ending + ".png") + "," + format_csv_cell(text) + "\n";
    }
    WriterResult result;
    result.content = manifest;
    result.sibling_files = files;
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(LineWriter)

}  // namespace midad
