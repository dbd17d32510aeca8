// Completes a page for the formats with coordinates: lines grouped by region, integer coordinates inside the scan,
// printable texts, and ids that are valid and unique in XML.
#pragma once

#include <midad/document.hpp>
#include <optional>

namespace midad {

/// Its polygon has at least three points and its baseline two. Its direction is not `automatic`. Its words have
/// boxes, and their texts, joined by spaces, are the line's. Without a review status of its own, it is `unchecked`.
struct ResolvedLine : Line {
  Box box;
  size_t index = 0;  ///< In the page's reading order, which may alternate between regions.
  std::vector<std::string> word_ids;
  Markup source_markup;

  explicit ResolvedLine(Line line) : Line(std::move(line)) {}
  bool is_rtl() const { return direction == Direction::rtl; }
};

/// Its polygon has at least three points. Each cell of a table is a region of its own that holds the cell's lines. An
/// imported region gets its `type` and `table` from its markup, and any other its markup from those.
struct ResolvedRegion : Region {
  Box box;
  std::vector<ResolvedLine> lines;
  std::optional<size_t> parent_index;       ///< Parents form no cycle.
  bool is_cell = false;                     ///< Of its parent's table.
  std::vector<size_t> cell_region_indices;  ///< For each cell of `table`.
  Markup source_markup;

  explicit ResolvedRegion(Region region) : Region(std::move(region)), source_markup(markup) {}
};

struct ResolvedPage {
  int width = 0, height = 0;
  std::vector<ResolvedRegion> regions;  ///< In reading order, including nested ones.
  Markup source_markup;

  /// Every id starts with `id_prefix`. None starts with "midad_", which is reserved for the writer.
  ResolvedPage(const Page& page, const Document& document, std::string_view id_prefix = {});
};

/// The line of a layout from which `line`, at `index` in its page, was read; or null.
const InputLine* find_input_line(const Line& line, size_t index, const Document& document);

/// Throws if the table has too many positions to print them all.
void check_table_size(const Table& table);
/// By row and column, for a table of a `ResolvedPage`. A spanning cell's text is at its first position.
std::vector<std::vector<std::string>> get_cell_texts(const Table& table);

/// Clockwise from the top left.
Path get_corners(const Box& box);

/// As integers, with a space between points and `separator` between x and y.
std::string format_points(const Path& points, char separator);

/// Replaces invalid UTF-8, and the control characters that XML cannot hold, with U+FFFD.
std::string make_printable(std::string_view text);

}  // namespace midad
