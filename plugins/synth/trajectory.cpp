#include "synth/trajectory.hpp"

#include <ranges>
#include <spanstream>

namespace midad::synth {

std::vector<ControlStroke> parse_strokes(std::string_view notation) {
  std::vector<ControlStroke> strokes(1);
  std::ispanstream stream(notation);
  char comma = 0;
  for (cv::Point2f point; stream >> point.x >> comma >> point.y;) {
    const int delimiter = stream.get();
    strokes.back().push_back({point / 100, delimiter == '!'});
    if (delimiter == ';') strokes.emplace_back();
  }
  return strokes;
}

Trajectory sample_spline(const ControlStroke& stroke) {
  constexpr size_t corner_sample_count = 2;
  Trajectory trajectory{stroke.front().position};
  for (size_t i = 0; i + 1 < stroke.size(); ++i) {
    const cv::Point2f b = stroke[i].position, c = stroke[i + 1].position;
    const cv::Point2f a = i == 0 || stroke[i].is_corner ? b : stroke[i - 1].position;
    const cv::Point2f d = i + 2 == stroke.size() || stroke[i + 1].is_corner ? c : stroke[i + 2].position;
    const int step_count = 1 + static_cast<int>(cv::norm(c - b) / sample_spacing);
    for (int step = 1; step <= step_count; ++step) {
      const double t = 1.0 * step / step_count;
      trajectory.push_back(b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a))));
    }
    if (stroke[i + 1].is_corner) trajectory.insert(trajectory.end(), corner_sample_count, c);
  }
  return trajectory;
}

Trajectory smooth_trajectory(const Trajectory& trajectory, double sigma, double phase_lag) {
  if (trajectory.size() < 3) return trajectory;
  const int radius = cvCeil(2.5 * sigma + std::abs(phase_lag));
  std::vector<cv::Point2d> kernel;
  cv::Point2d total;
  for (int offset = -radius; offset <= radius; ++offset) {
    const auto get_weight = [&](double centre) { return std::exp(-0.5 * std::pow((offset - centre) / sigma, 2)); };
    total += kernel.emplace_back(get_weight(phase_lag / 2), get_weight(-phase_lag / 2));
  }
  Trajectory smoothed;
  const int last_index = static_cast<int>(trajectory.size()) - 1;
  for (int i = -radius; i <= last_index + radius; ++i) {
    cv::Point2d sum;
    for (const auto [tap, weight] : std::views::enumerate(kernel)) {
      const cv::Point2f& point = trajectory[std::clamp(i + static_cast<int>(tap) - radius, 0, last_index)];
      sum += cv::Point2d(weight.x * point.x, weight.y * point.y);
    }
    smoothed.emplace_back(sum.x / total.x, sum.y / total.y);
  }
  return smoothed;
}

void append_outline(const Trajectory& trajectory, std::vector<Contour>& contours) {
  constexpr float pen_radius = 0.028F, dot_radius = 0.07F;
  cv::Point2f from = trajectory.front();
  if (trajectory.size() == 1) {
    const cv::Point2f a(dot_radius, dot_radius), b(dot_radius, -dot_radius);
    contours.push_back({from - a, from + b, from + a, from - b});
  }
  // The rectangles all have one winding direction, so that they do not cancel where they overlap.
  for (const cv::Point2f& to : trajectory) {
    const double length = cv::norm(to - from);
    if (length < (&to == &trajectory.back() ? 1e-4 : 1.6 * sample_spacing)) continue;
    const cv::Point2f along = (to - from) * (pen_radius / length), across{-along.y, along.x};
    contours.push_back(
        {from - along / 2 - across, to + along / 2 - across, to + along / 2 + across, from - along / 2 + across});
    from = to;
  }
}

}  // namespace midad::synth
