// Determines the reading order by recursively splitting the page into bands and columns.
#pragma once

#include <midad/types.hpp>

namespace midad {

struct OrderedLine {
  size_t index;
  std::string region;
};

/// `lines` run in about the same direction. Lines may overlap a gutter by `gutter_tolerance` line heights. Blocks are
/// numbered from `first_block`.
std::vector<OrderedLine> order_lines(const std::vector<Line>& lines, bool is_rtl, double gutter_tolerance = 0.1,
                                     int first_block = 1);

}  // namespace midad
