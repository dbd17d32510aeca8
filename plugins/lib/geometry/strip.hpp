// Geometry of the image strip that a text line covers. A polygon defines the heights above and below the baseline. It
// is not used as a mask, since a model trained on masked lines overfits to the mask.
#pragma once

#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

using Points = std::vector<cv::Point2d>;

Path to_path(const Points& points);
Points to_points(const Path& path);

/// The vector from the first point of a non-empty baseline to its last.
inline cv::Point2d get_chord(const Line& line) {
  return {line.baseline.back().x - line.baseline.front().x, line.baseline.back().y - line.baseline.front().y};
}

/// Throws MIDAD_LIMIT_EXCEEDED if `line_count` exceeds the limit for one page.
void check_line_count(size_t line_count);

/// Derives a line's geometry from `baseline`, `polygon` or both, and throws if both are empty. Without a polygon the
/// height is `spacing`. `rotation` is that of the text, counterclockwise in degrees.
Line measure_line(const Points& baseline, const Points& polygon, double spacing, double rotation = 0);

struct OutOfBoundsError : Error {
  OutOfBoundsError() : Error("it lies outside the image") {}
};
/// Resamples the line along its baseline into a rectangle. Throws if that is empty or outside `page`.
Image crop_line(const cv::Mat& page, const Line& line);
Path compute_outline(const Line& line);
/// Applies `map` to the baseline. The heights scale as distances from the baseline's chord do.
Line transform_line(Line line, const Affine& map);

/// Returns 0 if `values` is empty.
double compute_quantile(std::vector<double> values, double fraction);

/// Returns y at `x` on a polyline that is sorted by x, and constant beyond its ends.
template <class P>
double interpolate_y(const std::vector<P>& line, double x) {
  const auto right = std::ranges::upper_bound(line, x, {}, &P::x);
  if (right == line.begin() || right == line.end()) return right == line.begin() ? line.front().y : line.back().y;
  const P &a = *(right - 1), &b = *right;
  return a.y + (b.y - a.y) * (x - a.x) / (b.x - a.x);
}

}  // namespace midad
