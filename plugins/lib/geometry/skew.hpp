// Corrects a page whose lines are too steep for baseline tracing.
#pragma once

#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

/// The clockwise angle of the text rows in `ink_mask` from the nearest axis, in radians. Returns 0 unless it clearly
/// exceeds about 8 degrees. `line_height` is in the mask's pixels.
double estimate_steep_skew(const cv::Mat1b& ink_mask, double line_height);

/// Rotates `page` counterclockwise by `angle` onto a canvas that holds all of it. A very large page is also reduced.
Image rotate_page(const Image& page, double angle);

}  // namespace midad
