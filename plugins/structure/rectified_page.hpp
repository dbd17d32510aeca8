// A page's ink, reduced in size and rotated into the text frame.
#pragma once

#include "structure/frame.hpp"

namespace midad::structure {

struct RectifiedPage {
  cv::Mat1b grey;  ///< Reduced, but not rotated.
  Affine grey_to_scan;
  cv::Mat1b darkness;  ///< How much darker each pixel is than the paper around it.
  Affine to_scan;      ///< From the pixels of `darkness`, in which the members below are given.
  std::vector<Line> lines;
  double line_height = 0;  ///< The median.
  double contrast = 0;     ///< The darkness of the text's strokes.

  /// Without lines, `darkness` is empty.
  RectifiedPage(const Image& image, const std::vector<Line>& scan_lines);

  /// `factor` line heights in pixels; at least 1.
  int to_pixels(double factor) const { return std::max(1, cvRound(factor * line_height)); }
};

}  // namespace midad::structure
