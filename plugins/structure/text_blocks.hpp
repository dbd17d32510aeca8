// Groups the lines outside tables into typed regions.
#pragma once

#include "structure/placed_line.hpp"

namespace midad::structure {

/// Divides each of `runs`, which are indices of consecutive lines, into blocks, and sets the regions' types.
/// `page_bounds` is in the coordinates of `PlacedLine::bounds`.
std::vector<Block> group_text_blocks(const std::vector<PlacedLine>& lines, const std::vector<std::vector<size_t>>& runs,
                                     const cv::Rect2d& page_bounds);

}  // namespace midad::structure
