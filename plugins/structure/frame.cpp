#include "structure/frame.hpp"

#include <numbers>

namespace midad::structure {

Affine estimate_text_rotation(const std::vector<Line>& lines) {
  constexpr double right_angle = std::numbers::pi / 2;
  struct Chord {
    double angle, length;
  };
  std::vector<Chord> chords;
  cv::Point2d sum;
  for (const Line& line : lines) {
    if (line.baseline.size() < 2) continue;
    const cv::Point2d chord(line.baseline.back().x - line.baseline.front().x,
                            line.baseline.back().y - line.baseline.front().y);
    chords.push_back({std::atan2(chord.y, chord.x), cv::norm(chord)});
    sum += chord;
  }
  // The weighted median around the mean direction ignores rotated notes and stamps.
  const double mean_angle = std::atan2(sum.y, sum.x);
  double remaining_weight = 0, angle = mean_angle;
  for (Chord& chord : chords) {
    chord.angle = std::remainder(chord.angle - mean_angle, 4 * right_angle);
    remaining_weight += chord.length / 2;
  }
  std::ranges::sort(chords, {}, &Chord::angle);
  for (auto chord = chords.begin(); chord != chords.end() && remaining_weight > 0; ++chord) {
    angle = mean_angle + chord->angle;
    remaining_weight -= chord->length;
  }
  constexpr double min_skew = 0.001;
  if (const double skew = std::remainder(angle, right_angle); std::abs(skew) < min_skew) angle -= skew;
  return {{std::cos(angle), std::sin(angle), 0, -std::sin(angle), std::cos(angle), 0}};
}

Path transform_path(Path path, const Affine& transform) {
  std::ranges::transform(path, path.begin(), transform);
  return path;
}

cv::Rect2d compute_bounds(const Path& points) {
  const auto [left, right] = std::ranges::minmax(points, {}, &Point::x);
  const auto [top, bottom] = std::ranges::minmax(points, {}, &Point::y);
  return {left.x, top.y, right.x - left.x, bottom.y - top.y};
}

}  // namespace midad::structure
