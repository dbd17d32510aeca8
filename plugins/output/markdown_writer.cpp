// CommonMark, with the tables of GitHub Flavored Markdown.
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "lib/page_export/resolved_page.hpp"

namespace midad {
namespace {

/// For one line. Escapes inline markup, and the characters that would start a block.
std::string escape_markdown(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const size_t digit_count = text.find_first_not_of("0123456789");
  std::string escaped;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool starts_block = (i == 0 && std::string_view("+-=:").contains(text[i])) ||
                              (i > 0 && i == digit_count && (text[i] == '.' || text[i] == ')') &&
                               (i + 1 == text.size() || text[i + 1] == ' '));
    if (starts_block || std::string_view("\\`*_[]<>|~&#$").contains(text[i])) escaped += '\\';
    escaped += text[i];
  }
  return escaped;
}

/// The first row is the header, which the syntax requires.
std::string format_table(const Table& table) {
  std::string markdown;
  for (const auto& row : get_cell_texts(table)) {
    const bool is_header = markdown.empty();
    for (const std::string& text : row) markdown += "| " + escape_markdown(text) + " ";
    markdown += "|\n";
    for (size_t i = 0; is_header && i < row.size(); ++i) markdown += i + 1 < row.size() ? "| --- " : "| --- |\n";
  }
  return markdown;
}

/// Lines on one row, such as a label and its amount, are joined by a space.
bool is_on_same_row(const ResolvedLine& first, const ResolvedLine& second) {
  const Point start = first.baseline.front(), end = first.baseline.back(), point = second.baseline.front();
  const double length = std::hypot(end.x - start.x, end.y - start.y);
  const double distance = std::abs((end.x - start.x) * (point.y - start.y) - (end.y - start.y) * (point.x - start.x));
  return distance < 0.4 * length * std::min(second.box.width(), second.box.height());
}

std::string format_region(const ResolvedRegion& region) {
  const bool is_heading = region.type == RegionType::heading;
  const std::string prefix = is_heading ? "## " : region.type == RegionType::margin_note ? "> " : "";
  std::string markdown;
  const ResolvedLine* previous = nullptr;
  for (const ResolvedLine& line : region.lines) {
    if (line.text.empty()) continue;
    markdown += !previous ? prefix : is_heading || is_on_same_row(*previous, line) ? " " : "\n" + prefix;
    markdown += escape_markdown(line.text);
    previous = &line;
  }
  return previous ? markdown + "\n\n" : "";
}

struct MarkdownWriter {
  static constexpr auto name = "markdown";
  static constexpr auto summary = "Headings, paragraphs and tables as Markdown.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".md", media_type = "text/markdown; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  std::string operator()(const Page& page, const Document& document) const {
    if (page.has(&Page::error)) return "";
    std::string markdown = document.index > 0 ? "---\n\n" : "";
    if (page.is_skipped) return markdown;
    for (const ResolvedRegion& region : ResolvedPage(page, document).regions) {
      if (!region.table.empty()) markdown += format_table(region.table) + "\n";
      if (!region.is_cell) markdown += format_region(region);
    }
    return markdown;
  }
};

}  // namespace

MIDAD_PLUGIN(MarkdownWriter)

}  // namespace midad
