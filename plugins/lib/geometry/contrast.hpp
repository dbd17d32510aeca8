// Background subtraction for grey images whose lines are about `normalized_line_height` pixels high.
#pragma once

#include <opencv2/core.hpp>

namespace midad {

/// In a contrast map, the level of the background, and the offset of full-contrast ink from it. Ink of the opposite
/// polarity has a negative offset.
inline constexpr double contrast_map_zero = 112, contrast_map_range = 96;

cv::Mat1b resize_image(cv::Mat1b pixels, cv::Size size);

/// The median of a window of about three line heights.
cv::Mat1b estimate_background(const cv::Mat1b& grey);

/// The typical difference between `background` and the ink: at least 30 in magnitude, and negative for light ink.
double measure_ink_contrast(const cv::Mat1b& grey, const cv::Mat1b& background);

cv::Mat1b make_contrast_map(const cv::Mat1b& grey, double ink_contrast);

}  // namespace midad
