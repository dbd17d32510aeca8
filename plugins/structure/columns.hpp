// Finds the separators between columns, and from them the areas of tables.
#pragma once

#include "structure/segments.hpp"

namespace midad::structure {

/// A vertical rule, or a channel of white space, that has text on both sides in several rows.
struct Separator {
  const Rule* rule = nullptr;
  double left = 0, right = 0;          ///< The free range of x.
  size_t first_row = 0, last_row = 0;  ///< Inclusive.
  int support = 0;                     ///< The number of rows with text on both sides.
  bool is_gutter = false;              ///< It divides columns of prose, not of a table.

  double get_centre() const { return (left + right) / 2; }
  double get_x(double y) const { return rule ? rule->get_offset(y) : get_centre(); }
};

struct TableArea {
  std::vector<TextRow> rows;          ///< With only the table's segments.
  std::vector<Separator> separators;  ///< From left to right. No column is empty.
};

struct ColumnLayout {
  std::vector<TableArea> tables;
  std::vector<Separator> gutters;
};

/// The result refers to the rules of `page`.
ColumnLayout find_columns(const SegmentedPage& page);

}  // namespace midad::structure
