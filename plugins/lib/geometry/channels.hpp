// Finds the gutters between columns as vertical channels of white space.
#pragma once

#include <opencv2/core.hpp>

namespace midad {

/// Removes the vertical rules that are longer than `min_length` pixels.
cv::Mat1b remove_vertical_rules(const cv::Mat1b& ink_mask, int min_length);

/// True if the white space of `gap` at row `y` continues vertically through about six lines of text on both sides. The
/// channel may be skewed.
bool is_whitespace_channel(const cv::Mat1b& ink_mask, cv::Range gap, int y, double line_height);

}  // namespace midad
