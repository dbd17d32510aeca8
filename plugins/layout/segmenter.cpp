// Model-free line detection: lines are the ridges of the ink after anisotropic Gaussian smoothing.
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/crop.hpp"
#include "lib/geometry/strip.hpp"
#include "lib/geometry/tracing.hpp"

namespace midad {
namespace {

cv::Mat1b compute_text_mask(const InkMap& map) {
  cv::Mat1b ink = map.levels > InkMap::paper_level + 0.35 * InkMap::ink_range, rules;
  const cv::Mat1b unfiltered = ink.clone();
  const int length = static_cast<int>(2.5 * normalized_line_height);
  for (const cv::Size shape : {cv::Size(length, 1), cv::Size(1, length)}) {
    cv::morphologyEx(unfiltered, rules, cv::MORPH_OPEN, cv::Mat::ones(shape, CV_8U));
    ink.setTo(0, rules);
  }
  return ink;
}

BaselineMap compute_ridge_map(const InkMap& map) {
  const cv::Size cell{6, 2};
  cv::Mat1b coarse;
  cv::resize(compute_text_mask(map), coarse,
             {cvCeil(1.0 * map.levels.cols / cell.width), cvCeil(1.0 * map.levels.rows / cell.height)}, 0, 0,
             cv::INTER_AREA);
  cv::Mat1f ink, narrow, wide;
  coarse.convertTo(ink, CV_32F, 1 / 255.0);
  const double sigma_x = 0.45 * normalized_line_height / cell.width,
               cells_per_line = normalized_line_height / cell.height;
  cv::GaussianBlur(ink, narrow, {}, sigma_x, 0.2 * cells_per_line, cv::BORDER_CONSTANT);
  cv::GaussianBlur(ink, wide, {}, sigma_x, 0.5 * cells_per_line, cv::BORDER_CONSTANT);
  const cv::Mat1f ridges = narrow - wide;
  std::vector<double> ridge_values;
  std::ranges::copy_if(ridges, std::back_inserter(ridge_values), [](float height) { return height > 0.01F; });
  const double typical_strength = std::max(compute_quantile(ridge_values, 0.8), 0.02);
  // The ridge follows the middle of the x-height, slightly above the baseline.
  const int baseline_offset = cvRound(0.15 * cells_per_line);
  cv::Mat1f strength;
  cv::copyMakeBorder(ridges / typical_strength, strength, baseline_offset, 0, 0, 0, cv::BORDER_CONSTANT, 0);
  return {cell, strength, cv::Mat1f(strength.size(), 0.7F * normalized_line_height),
          cv::Mat1f(strength.size(), 0.33F * normalized_line_height)};
}

/// Returns the median distance between consecutive baselines, or 0 if there are too few.
double estimate_line_pitch(const std::vector<Line>& lines) {
  std::vector<double> gaps;
  for (const Line& line : lines) {
    const Point midpoint = line.baseline[line.baseline.size() / 2];
    double nearest = HUGE_VAL;
    for (const Line& other : lines) {
      const auto point = std::ranges::lower_bound(other.baseline, midpoint.x, {}, &Point::x);
      if (&other != &line && point != other.baseline.begin() && point != other.baseline.end() && point->y > midpoint.y)
        nearest = std::min(nearest, point->y - midpoint.y);
    }
    if (nearest < HUGE_VAL) gaps.insert(gaps.end(), line.baseline.size() - 1, nearest);
  }
  return gaps.size() < 6 ? 0 : compute_quantile(gaps, 0.5);
}

struct LineSegmenter {
  static constexpr auto name = "line_segmenter";
  static constexpr auto summary =
      "Detects the lines of an upright page without a model, by smoothing its ink horizontally.";
  double threshold = 0.45, line_height = 0;

  void declare(Params& p) {
    p.add("threshold", threshold,
          "The minimum ridge strength, as a fraction of the typical one; lower finds more lines.")
        .range(0.05, 0.95);
    p.add("line_height", line_height, "The height of a line in pixels; 0 to estimate it.").range(0, 10000);
  }

  std::vector<Line> operator()(const Image& page) const {
    const double height = line_height > 0 ? line_height : estimate_line_height(page);
    if (height == 0) return {};
    if (const std::optional<Line> crop = detect_single_line(page)) return {*crop};
    InkMap map(page, height);
    std::vector<Line> lines = trace_lines(compute_ridge_map(map), threshold);
    // Line pitch estimates the scale better than component size does, except with wide spacing.
    const double scale_error = std::min(estimate_line_pitch(lines) / normalized_line_height, 1.4);
    if (line_height == 0 && scale_error > 0 && std::abs(scale_error - 1) > 0.1) {
      map = InkMap(page, height * scale_error);
      lines = trace_lines(compute_ridge_map(map), threshold);
    }
    return map_lines_to_page(std::move(lines), map.levels.size(), map.to_page);
  }
};

}  // namespace

MIDAD_PLUGIN(LineSegmenter)

}  // namespace midad
