// hOCR 1.2, as XHTML.
#include <format>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "output/markup.hpp"
#include "output/xml.hpp"

namespace midad {
namespace {

std::string format_bbox(const Box& box) {
  return std::format("bbox {} {} {} {}", box.left, box.top, box.right, box.bottom);
}

/// A slope and an offset, from the bottom left corner of the box. A vertical line gets a text angle instead.
std::string format_baseline(const ResolvedLine& line) {
  const Point start = line.baseline.front(), end = line.baseline.back();
  const double dx = end.x - start.x, dy = end.y - start.y;
  if (dx <= std::abs(dy))
    return std::format("textangle {}", (360 - std::lround(std::atan2(dy, dx) * 180 / std::numbers::pi)) % 360);
  return std::format("baseline {:.4f} {}", dy / dx,
                     std::lround(start.y + dy / dx * (line.box.left - start.x)) - line.box.bottom);
}

void add_line(pugi::xml_node parent, const ResolvedLine& line) {
  pugi::xml_node node = add_element(
      parent, "span",
      {{"class", "ocr_line"}, {"id", line.id}, {"title", format_bbox(line.box) + "; " + format_baseline(line)}});
  if (line.is_rtl()) node.append_attribute("dir") = "rtl";
  add_attribute(node, "lang", get_language_code(line.source_markup));
  for (size_t i = 0; i < line.words.size(); ++i) {
    const Word& word = line.words[i];
    if (i > 0) node.append_child(pugi::node_pcdata).set_value(" ");
    const std::string title =
        std::format("{}; x_wconf {}", format_bbox(word.get_box()), std::lround(100 * word.confidence));
    add_element(node, "span", {{"class", "ocrx_word"}, {"id", line.word_ids[i]}, {"title", title}}).text() =
        word.text.c_str();
  }
  parent.append_child(pugi::node_pcdata).set_value("\n");
}

void add_paragraph(pugi::xml_node parent, const ResolvedRegion& region) {
  if (region.lines.empty()) return;
  const pugi::xml_node area =
      add_element(parent, "div", {{"class", "ocr_carea"}, {"id", region.id}, {"title", format_bbox(region.box)}});
  const pugi::xml_node paragraph = add_element(area, "p", {{"class", "ocr_par"}, {"title", format_bbox(region.box)}});
  add_attribute(paragraph, "lang", get_language_code(region.source_markup));
  for (const ResolvedLine& line : region.lines) add_line(paragraph, line);
}

void add_table(pugi::xml_node page, const ResolvedRegion& region, const ResolvedPage& layout) {
  const pugi::xml_node table = add_element(page, "table", {{"class", "ocr_table"}, {"title", format_bbox(region.box)}});
  if (region.direction == Direction::rtl) add_attribute(table, "dir", "rtl");
  check_table_size(region.table);
  std::vector<pugi::xml_node> rows;
  while (std::ssize(rows) < region.table.row_count) rows.push_back(add_element(table, "tr"));
  // HTML positions a cell after its predecessors, so each absent cell needs an empty one.
  std::vector<int> next_columns(rows.size()), next_free_rows(static_cast<size_t>(region.table.column_count));
  for (size_t i = 0; i < region.table.cells.size(); ++i) {
    const Cell& cell = region.table.cells[i];
    const auto row = static_cast<size_t>(cell.row);
    for (int& column = next_columns[row]; column < cell.column; ++column) {
      if (next_free_rows[static_cast<size_t>(column)] <= cell.row) add_element(rows[row], "td");
    }
    next_columns[row] = cell.column + cell.column_span;
    std::fill_n(next_free_rows.begin() + cell.column, cell.column_span, cell.row + cell.row_span);
    const pugi::xml_node node = add_element(rows[row], "td");
    if (cell.row_span > 1) add_attribute(node, "rowspan", std::to_string(cell.row_span));
    if (cell.column_span > 1) add_attribute(node, "colspan", std::to_string(cell.column_span));
    add_paragraph(node, layout.regions[region.cell_region_indices[i]]);
  }
}

/// The class of the element that encloses a region of `type`, or null if it needs none.
const char* get_wrapper_class(RegionType type) {
  switch (type) {
    case RegionType::heading:
      return "ocr_title";
    case RegionType::margin_note:
      return "ocr_textfloat";
    case RegionType::header:
      return "ocr_header";
    case RegionType::footer:
      return "ocr_footer";
    case RegionType::picture:
      return "ocr_photo";
    default:
      return nullptr;
  }
}

struct HocrWriter {
  static constexpr auto name = "hocr";
  static constexpr auto summary = "hOCR 1.2.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".hocr", media_type = "text/vnd.hocr+html; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  static std::string end() { return "</body>\n</html>\n"; }

  static std::string begin(const WriterOptions&) {
    return std::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html>
<html xmlns="http://www.w3.org/1999/xhtml">
<head>
<title>hOCR</title>
<meta http-equiv="Content-Type" content="text/html; charset=utf-8"/>
<meta name="ocr-system" content="{}"/>
<meta name="ocr-capabilities" content="ocr_page ocr_header ocr_footer ocr_title ocr_textfloat ocr_photo ocr_table ocr_carea ocr_par ocr_line ocrx_word ocrp_wconf ocrp_dir ocrp_lang"/>
</head>
<body>
)",
                       software_name);
  }

  std::string operator()(const Page& result, const Document& document) const {
    if (result.has(&Page::error)) return "";
    const size_t index = document.index;
    const ResolvedPage layout(result, document, std::format("p{}_", index + 1));
    // The format has no escape for a quote in a file's name, and its readers split at semicolons.
    std::string image;
    for (const char character : get_path_from_target(document.file.empty() ? result.source : document.file, document))
      image += character == '"' ? "%22" : character == ';' ? "%3B" : std::string(1, character);
    pugi::xml_document xml;
    const std::string title =
        std::format("image \"{}\"; {}; ppageno {}", image, format_bbox({0, 0, layout.width, layout.height}), index);
    const pugi::xml_node page =
        add_element(xml, "div", {{"class", "ocr_page"}, {"id", std::format("page_{}", index + 1)}, {"title", title}});
    add_attribute(page, "lang", get_language_code(layout.source_markup));
    for (const ResolvedRegion& region : layout.regions) {
      if (region.is_cell) continue;
      if (!region.table.empty()) add_table(page, region, layout);
      const char* const wrapper = get_wrapper_class(region.type);
      add_paragraph(wrapper ? add_element(page, "div", {{"class", wrapper}, {"title", format_bbox(region.box)}}) : page,
                    region);
    }
    // A browser would take <span/> for an opening tag.
    return serialize_xml(xml, pugi::format_raw | pugi::format_no_empty_element_tags) + "\n";
  }
};

}  // namespace

MIDAD_PLUGIN(HocrWriter)

}  // namespace midad
