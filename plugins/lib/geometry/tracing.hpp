// Converts the ridges of a baseline probability map into lines.
#pragma once

#include "lib/geometry/scale.hpp"

namespace midad {

/// An upright page as a grid of cells.
struct BaselineMap {
  cv::Size cell;           ///< In pixels of the ink map.
  cv::Mat1f strength;      ///< The probability that a baseline crosses the cell.
  cv::Mat1f above, below;  ///< That line's heights.
};

/// In line heights.
struct MergeOptions {
  double max_gap = 2.2;           ///< The widest gap across which fragments are merged.
  double min_gutter_width = 0.7;  ///< The narrowest gap that is tested for being a gutter.
};

/// Returns the lines whose mean strength is at least `threshold`, in the ink map's pixels.
std::vector<Line> trace_lines(const BaselineMap& map, double threshold, const MergeOptions& options = {});

double compute_median_height(const std::vector<Line>& lines);

/// Transforms `lines` to the scan's coordinates. A crop of one line or word yields one line that covers it.
std::vector<Line> map_lines_to_page(std::vector<Line> lines, cv::Size map_size, const Affine& to_page);

}  // namespace midad
