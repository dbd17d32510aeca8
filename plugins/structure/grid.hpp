// Divides a table's area into cells.
#pragma once

#include <midad/document.hpp>

#include "structure/columns.hpp"

namespace midad::structure {

/// The segments of one line of a cell, and the free space above and below its baseline.
struct LineSegments {
  std::vector<Segment> segments;
  double max_above = HUGE_VAL, max_below = HUGE_VAL;
};

struct TableGrid {
  Region region;  ///< In the text frame, without texts. Columns count from the left.
  std::vector<LineSegments> lines;
};

TableGrid build_grid(const TableArea& area, const SegmentedPage& page);

}  // namespace midad::structure
