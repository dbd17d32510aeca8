// The text frame: coordinates in which most lines of a page run towards greater x.
#pragma once

#include "lib/geometry/strip.hpp"

namespace midad::structure {

/// The rotation into the text frame. The identity if there are no baselines.
Affine estimate_text_rotation(const std::vector<Line>& lines);

/// Whether a baseline in the text frame runs towards greater x, to within 20 degrees.
inline bool is_horizontal(const Path& baseline) {
  return baseline.size() >= 2 &&
         0.36 * (baseline.back().x - baseline.front().x) > std::abs(baseline.back().y - baseline.front().y);
}

Path transform_path(Path path, const Affine& transform);
/// `points` must not be empty.
cv::Rect2d compute_bounds(const Path& points);
/// Clockwise from the top left.
inline Path make_rectangle(double left, double top, double right, double bottom) {
  return {{left, top}, {right, top}, {right, bottom}, {left, bottom}};
}

inline double compute_median(std::vector<double> values) { return compute_quantile(std::move(values), 0.5); }

}  // namespace midad::structure
