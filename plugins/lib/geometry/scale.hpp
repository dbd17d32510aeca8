// A page resampled to a standard line height, with its background subtracted.
#pragma once

#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

/// The height in pixels that lines are scaled to.
inline constexpr double normalized_line_height = 24;

struct InkMap {
  /// The background maps to `paper_level`, and full-contrast ink of either polarity to `paper_level` + `ink_range`.
  static constexpr double paper_level = 48, ink_range = 150;
  cv::Mat1b levels;
  Affine to_page;

  /// Scales `page` so that `line_height` becomes `normalized_line_height`, subject to a limit on the pixel count.
  InkMap(const Image& page, double line_height);
};

/// Rotates `pixels`, and updates their transform `to_page`.
void rotate_counterclockwise(cv::Mat1b& pixels, Affine& to_page, int quarter_turns);

/// Estimates the line height from the sizes of connected components, in any orientation. Returns 0 for a blank page.
double estimate_line_height(const Image& page);

}  // namespace midad
