// A recognised line with its geometry in the text frame.
#pragma once

#include <midad/document.hpp>

#include "structure/frame.hpp"

namespace midad::structure {

struct PlacedLine {
  Line line;  ///< In the scan's coordinates.
  /// On a right-to-left page x is negated, so that reading always runs towards greater x.
  cv::Rect2d bounds;
  double baseline = 0, height = 0;
  bool is_horizontal = true;
  int letter_count = 0;

  double get_start() const { return bounds.x; }
  double get_end() const { return bounds.br().x; }
};

/// A region, and the indices of its lines in reading order.
struct Block {
  Region region;
  std::vector<size_t> lines;
};

/// `indices` must not be empty.
inline cv::Rect2d unite_bounds(const std::vector<PlacedLine>& lines, const std::vector<size_t>& indices) {
  cv::Rect2d bounds = lines[indices.front()].bounds;
  for (const size_t index : indices) bounds |= lines[index].bounds;
  return bounds;
}

}  // namespace midad::structure
