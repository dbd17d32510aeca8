#include "evaluation/line_match.hpp"

namespace midad {
namespace {

double compute_distance(Point a, Point b) { return std::hypot(a.x - b.x, a.y - b.y); }
Point interpolate_point(Point a, Point b, double fraction) {
  return {std::lerp(a.x, b.x, fraction), std::lerp(a.y, b.y, fraction)};
}

double compute_distance(Point point, const Path& path) {
  double min_distance = compute_distance(point, path.front());
  for (size_t i = 1; i < path.size(); ++i) {
    const Point a = path[i - 1], b = path[i];
    const double projection = ((point.x - a.x) * (b.x - a.x) + (point.y - a.y) * (b.y - a.y)) /
                              std::max(std::pow(compute_distance(a, b), 2), 1e-9);
    min_distance =
        std::min(min_distance, compute_distance(point, interpolate_point(a, b, std::clamp(projection, 0.0, 1.0))));
  }
  return min_distance;
}

/// The fraction of `path`'s length that lies within `tolerance` of `other`.
double compute_overlap_fraction(const Path& path, const Path& other, double tolerance) {
  double overlap_length = 0, total_length = 0;
  for (size_t i = 1; i < path.size(); ++i) {
    const double length = compute_distance(path[i - 1], path[i]);
    const int step_count = 1 + static_cast<int>(std::min(4 * length / tolerance, 200.0));
    for (int step = 0; step < step_count; ++step)
      overlap_length +=
          compute_distance(interpolate_point(path[i - 1], path[i], (step + 0.5) / step_count), other) <= tolerance
              ? length / step_count
              : 0;
    total_length += length;
  }
  return total_length > 0 ? overlap_length / total_length : 0;
}

bool is_beyond_tolerance(const Path& a, const Path& b, double tolerance) {
  return std::ranges::any_of(std::array{&Point::x, &Point::y}, [&](double Point::* axis) {
    const auto first_range = std::ranges::minmax(a, {}, axis), second_range = std::ranges::minmax(b, {}, axis);
    return std::max(first_range.min.*axis - second_range.max.*axis, second_range.min.*axis - first_range.max.*axis) >
           tolerance;
  });
}

double get_tolerance(const Line& line) { return std::max((line.above + line.below) / 2, 1.0); }

}  // namespace

bool is_transcribed(const Path& baseline, const std::vector<InputLine>& true_lines) {
  if (baseline.empty()) return true;
  double fraction = 0;
  for (const InputLine& true_line : true_lines) {
    if (!true_line.geometry || true_line.text.empty()) continue;
    const Line line(true_line.geometry);
    if (!line.baseline.empty() && !is_beyond_tolerance(line.baseline, baseline, get_tolerance(line)))
      fraction += compute_overlap_fraction(baseline, line.baseline, get_tolerance(line));
  }
  return fraction >= 1.0 / 3;
}

void LineMatches::add_page(const std::vector<Path>& baselines, const std::vector<InputLine>& true_lines) {
  struct Pair {
    double fraction;
    size_t truth_index, detection_index;
  };
  std::vector<Pair> pairs;
  size_t page_truth_count = 0;
  for (const InputLine& true_line : true_lines) {
    if (!true_line.geometry) continue;
    const Line line(true_line.geometry);
    const Path& truth = true_line.baseline.size() >= 2 ? true_line.baseline : line.baseline;
    const double tolerance = get_tolerance(line);
    for (size_t i = 0; i < baselines.size(); ++i) {
      if (baselines[i].empty() || is_beyond_tolerance(truth, baselines[i], tolerance)) continue;
      const double fraction = std::min(compute_overlap_fraction(truth, baselines[i], tolerance),
                                       compute_overlap_fraction(baselines[i], truth, tolerance));
      if (fraction >= 0.75) pairs.push_back({fraction, page_truth_count, i});
    }
    ++page_truth_count;
  }
  std::ranges::stable_sort(pairs, std::greater(), &Pair::fraction);
  std::vector<bool> is_truth_matched(page_truth_count), is_detection_matched(baselines.size());
  for (const Pair& pair : pairs) {
    if (is_truth_matched[pair.truth_index] || is_detection_matched[pair.detection_index]) continue;
    is_truth_matched[pair.truth_index] = is_detection_matched[pair.detection_index] = true;
    ++matched_count;
  }
  truth_count += page_truth_count;
  detected_count += baselines.size();
}

}  // namespace midad
