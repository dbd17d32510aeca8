#include "neural/multiscale_detection.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/channels.hpp"
#include "lib/geometry/contrast.hpp"
#include "lib/geometry/initials.hpp"
#include "lib/geometry/revision.hpp"
#include "lib/geometry/skew.hpp"
#include "lib/geometry/strip.hpp"

namespace midad::neural {
namespace {

constexpr double max_pixel_count = 40e6, max_side_length = 30000;
/// Text below this height in a pass's pixels gets another pass at a higher resolution.
constexpr double min_resolved_height = 16;
constexpr int min_region_cell_count = 14;
constexpr size_t max_region_count = 6;

/// The network's output for a scaled and rotated part of the page.
struct Pass {
  cv::Mat1b levels;
  Affine to_image;         ///< To the pixels of the input image.
  double line_height = 0;  ///< The height in the input image that has become `normalized_line_height`.
  int quarter_turns = 0;
  DetectorOutput output;
};

struct Detection {
  Line line;            ///< In the pixels of the base pass.
  double evidence = 0;  ///< A score from 0 to 1, times the length without the padding at the ends.
  std::vector<cv::Point2f> outline, center_line;
  cv::Rect bounds;
};

double get_length(const Line& line) { return cv::norm(get_chord(line)); }

/// The mean of `map` along the baseline of an upright line, shifted down by `offset_y` pixels.
double sample_mean(const cv::Mat1f& map, cv::Size cell, const Line& line, double offset_y, double inset) {
  const double left = line.baseline.front().x + inset, right = std::max(left, line.baseline.back().x - inset);
  const int sample_count = 1 + cvFloor((right - left) / cell.width);
  double sum = 0;
  for (int i = 0; i < sample_count; ++i) {
    const double x = std::lerp(left, right, (i + 0.5) / sample_count), y = interpolate_y(line.baseline, x) + offset_y;
    sum += map(std::clamp(cvFloor(y / cell.height), 0, map.rows - 1),
               std::clamp(cvFloor(x / cell.width), 0, map.cols - 1));
  }
  return sum / sample_count;
}

/// The median text height in the cells of `mask`, weighted by character count, or 0 if the mask is nearly empty.
double measure_text_height(const BaselineMap& map, const cv::Mat1b& mask) {
  std::vector<cv::Point> cells;
  cv::findNonZero(mask, cells);
  if (cells.size() < 4) return 0;
  std::vector<double> heights;
  double remaining_weight = 0;
  for (const cv::Point& cell : cells) remaining_weight += 0.5 / heights.emplace_back(map.above(cell) + map.below(cell));
  std::ranges::sort(heights);
  return *std::ranges::find_if(heights, [&](double height) { return (remaining_weight -= 1 / height) <= 0; });
}

double compute_covered_fraction(const Detection& detection, const Detection& other) {
  const auto is_covered = [&](cv::Point2f point) { return cv::pointPolygonTest(other.outline, point, false) > 0; };
  return static_cast<double>(std::ranges::count_if(detection.center_line, is_covered)) /
         static_cast<double>(detection.center_line.size());
}

Detection make_detection(const Line& line, double score) {
  constexpr int sample_count = 12;
  const double height = line.above + line.below;
  Detection detection{line, score * std::max(get_length(line) - 0.8 * height, 0.3 * height), {}, {}, {}};
  const Points outline = to_points(compute_outline(line));
  detection.outline.assign(outline.begin(), outline.end());
  detection.bounds = cv::boundingRect(detection.outline);
  const size_t segment_count = outline.size() / 2 - 1;
  const auto get_center = [&](size_t i) { return (outline[i] + outline[outline.size() - 1 - i]) / 2; };
  for (int i = 0; i < sample_count; ++i) {
    const double position = (i + 0.5) / sample_count * static_cast<double>(segment_count);
    const auto index = static_cast<size_t>(position);
    detection.center_line.emplace_back(get_center(index) +
                                       (get_center(index + 1) - get_center(index)) * (position - std::floor(position)));
  }
  return detection;
}

double get_scale(const Affine& map) { return std::hypot(map.m[0], map.m[3]); }

/// Uses only the ink in text cells, so that the page's edges and pictures have no influence.
double estimate_skew(const Pass& pass) {
  const BaselineMap& map = pass.output.baselines;
  const cv::Mat1b text_cells = pass.output.classes > 0;
  const double height = measure_text_height(map, text_cells);
  if (height == 0) return 0;
  cv::Mat1b text_mask;
  cv::dilate(text_cells, text_mask, cv::Mat::ones(9, 5, CV_8U));
  cv::resize(text_mask, text_mask, {}, map.cell.width, map.cell.height, cv::INTER_NEAREST);
  return estimate_steep_skew(
      text_mask(cv::Rect({}, pass.levels.size())) & (pass.levels > contrast_map_zero + 0.35 * contrast_map_range),
      height);
}

class MultiscaleDetector {
 public:
  MultiscaleDetector(const Image& page, const MultiscaleOptions& options,
                     const std::function<DetectorOutput(const cv::Mat1b&)>& predict)
      : page_(page), options_(options), predict_(predict), pyramid_{view(page)}, page_bounds_({}, pyramid_[0].size()) {}

  std::vector<Line> detect(double line_height, bool corrects_skew) {
    const Pass probe = run_pass(page_bounds_, 2 * line_height, 0);
    if (const double skew = corrects_skew ? estimate_skew(probe) : 0; skew != 0) {
      const Image rotated = rotate_page(page_, skew);
      const double scale = get_scale(page_.to_page()) / get_scale(rotated.to_page());
      return MultiscaleDetector(rotated, options_, predict_).detect(scale * line_height, false);
    }
    run_base_pass(probe);
    add_detections(base_);
    const BaselineMap& map = base_.output.baselines;
    add_regions((base_.output.classes == 1) & (map.above + map.below < min_resolved_height), 0);
    add_coarse_passes(probe);
    if (options_.detects_orientation) {
      add_regions((base_.output.classes == 2) | (base_.output.classes == 4), 3);
      add_regions(base_.output.classes == 3, 2);
    }

    std::vector<Line> lines, rotated_lines;
    for (Detection& detection : detections_) {
      const cv::Point2d chord = get_chord(detection.line);
      (chord.x > std::abs(chord.y) ? lines : rotated_lines).push_back(std::move(detection.line));
    }
    check_line_count(detections_.size());
    limit_heights_by_spacing(lines);
    separate_drop_capitals(lines, base_.levels > contrast_map_zero + 0.4 * contrast_map_range);
    lines.append_range(rotated_lines);
    return map_lines_to_page(std::move(lines), base_.levels.size(), page_.to_page().after(base_.to_image));
  }

 private:
  /// Without `ink_contrast_`, the contrast is measured on this pass.
  Pass run_pass(const cv::Rect& region, double line_height, int quarter_turns) {
    const cv::Size2d size = region.size();
    const double factor = std::min({normalized_line_height / line_height, std::sqrt(max_pixel_count / size.area()),
                                    max_side_length / std::max(size.width, size.height)});
    size_t level = 0;
    for (; factor * (2 << level) <= 1 && std::min(pyramid_[level].cols, pyramid_[level].rows) >= 8; ++level) {
      if (level + 1 == pyramid_.size()) pyramid_.push_back(resize_image(pyramid_[level], pyramid_[level].size() / 2));
    }
    const cv::Mat1b& source = pyramid_[level];
    const double scale_x = 1.0 * source.cols / page_bounds_.width, scale_y = 1.0 * source.rows / page_bounds_.height;
    const cv::Rect source_region = cv::Rect(cvFloor(region.x * scale_x), cvFloor(region.y * scale_y),
                                            cvCeil(size.width * scale_x), cvCeil(size.height * scale_y)) &
                                   cv::Rect({}, source.size());
    cv::Mat1b grey = resize_image(source(source_region), {cvCeil(size.width * factor), cvCeil(size.height * factor)});
    Pass pass{{},
              {{source_region.width / scale_x / grey.cols, 0, source_region.x / scale_x, 0,
                source_region.height / scale_y / grey.rows, source_region.y / scale_y}},
              normalized_line_height / factor,
              quarter_turns % 4,
              {}};
    rotate_counterclockwise(grey, pass.to_image, pass.quarter_turns);
    measured_contrast_ = ink_contrast_ ? *ink_contrast_ : measure_ink_contrast(grey, estimate_background(grey));
    pass.levels = make_contrast_map(grey, measured_contrast_);
    pass.output = predict_(pass.levels);
    return pass;
  }

  /// The base pass covers the page at the scale and orientation of most of its text.
  void run_base_pass(const Pass& probe) {
    const double height = measure_text_height(probe.output.baselines, probe.output.classes > 0);
    const auto counts = probe.output.count_text_cells();
    const bool is_sideways = options_.detects_orientation && counts[1] + counts[3] > 2 * (counts[0] + counts[2]) + 10;
    const double scale_error = 0.93 * height / normalized_line_height;
    base_ = !is_sideways && std::abs(scale_error - 1) < 0.15
                ? probe
                : run_pass(page_bounds_, probe.line_height * (height > 0 ? scale_error : 0.7),
                           !is_sideways            ? 0
                           : counts[1] > counts[3] ? 1
                                                   : 3);
    ink_contrast_ = measured_contrast_;
    const auto base_counts = base_.output.count_text_cells();
    const auto maximum = std::ranges::max_element(base_counts);
    if (options_.detects_orientation && *maximum > 1.3 * base_counts[0] + 40)
      base_ = run_pass(page_bounds_, base_.line_height,
                       base_.quarter_turns + static_cast<int>(maximum - base_counts.begin()));
  }

  void add_coarse_passes(const Pass& probe) {
    const double max_height = std::min(page_bounds_.width, page_bounds_.height);
    double height = base_.line_height;
    for (int i = 0; i < 4 && 1.7 * height < max_height; ++i) {
      const double probe_ratio = probe.line_height / height;
      const bool reuses_probe = base_.quarter_turns == 0 && probe_ratio > 1.5 && probe_ratio < 2.5;
      height = reuses_probe ? probe.line_height : 2 * height;
      add_detections(reuses_probe ? probe : run_pass(page_bounds_, height, base_.quarter_turns));
    }
  }

  /// Runs a pass on each cluster of the base pass's cells in `mask`, rotated by `quarter_turns` more. Sideways text is
  /// rotated the other way if that turns out upside down.
  void add_regions(const cv::Mat1b& mask, int quarter_turns) {
    const BaselineMap& map = base_.output.baselines;
    if (cv::countNonZero(mask) < min_region_cell_count) return;
    cv::Mat1b dilated;
    cv::dilate(mask, dilated, cv::Mat::ones(1 + 56 / map.cell.height, 1 + 80 / map.cell.width, CV_8U));
    cv::Mat1i labels, statistics;
    cv::Mat centroids;
    std::vector<cv::Rect> regions;
    for (int i = cv::connectedComponentsWithStats(dilated, labels, statistics, centroids) - 1; i > 0; --i) {
      const cv::Rect cells(statistics(i, 0), statistics(i, 1), statistics(i, 2), statistics(i, 3));
      if (cv::countNonZero(mask(cells)) >= min_region_cell_count) regions.push_back(cells);
    }
    if (regions.size() > max_region_count) regions = {std::ranges::fold_left(regions, cv::Rect(), std::bit_or())};
    for (const cv::Rect& cells : regions) {
      const double height = measure_text_height({map.cell, {}, map.above(cells), map.below(cells)}, mask(cells));
      const auto to_image = [&](cv::Point cell) {
        const Point point = base_.to_image({1.0 * cell.x * map.cell.width, 1.0 * cell.y * map.cell.height});
        return cv::Point(cvRound(point.x), cvRound(point.y));
      };
      const cv::Rect region = cv::Rect(to_image(cells.tl()), to_image(cells.br())) & page_bounds_;
      if (region.empty()) continue;
      const double line_height = base_.line_height * std::max(height / normalized_line_height, 0.3);
      Pass pass = run_pass(region, line_height, base_.quarter_turns + quarter_turns);
      const auto counts = pass.output.count_text_cells();
      const bool is_reversed = quarter_turns % 2 == 1 && counts[2] > counts[0];
      // The height of text below about a third of the normalised height is overestimated.
      const double refined_height = measure_text_height(pass.output.baselines, pass.output.classes > 0);
      const bool is_too_small = refined_height > 0 && refined_height < min_resolved_height + 2;
      if (is_reversed || is_too_small) {
        pass = run_pass(region, line_height * (is_too_small ? refined_height / normalized_line_height : 1),
                        pass.quarter_turns + (is_reversed ? 2 : 0));
      }
      add_detections(pass);
    }
  }

  /// A line replaces the lines of earlier passes that it overlaps if it has more evidence than they have together.
  void add_detections(const Pass& pass) {
    constexpr double min_overlap = 0.4, replacement_margin = 1.15;
    const BaselineMap& map = pass.output.baselines;
    std::vector<Line> lines = trace_lines(map, options_.threshold, {.max_gap = 2.2, .min_gutter_width = 0.2});
    if (lines.empty()) return;
    cv::Mat1b ink_mask;
    cv::absdiff(pass.levels, contrast_map_zero, ink_mask);
    ink_mask = remove_vertical_rules(ink_mask > 0.18 * contrast_map_range, cvRound(2.5 * normalized_line_height));

    split_at_channels(lines, ink_mask);
    split_at_gutters(lines, ink_mask);
    const Affine to_base = base_.to_image.inverse().after(pass.to_image);
    std::vector<Detection> additions;
    for (Line& line : lines) {
      const double height = line.above + line.below,
                   inset = std::min(0.2 * height + map.cell.width, get_length(line) / 2);
      const double upright_probability =
          sample_mean(pass.output.upright_fraction, map.cell, line, -0.3 * line.above, inset);
      // A coarse pass locates text less precisely, and overestimates the height of small text.
      const double coarse_height = pass.line_height > base_.line_height ? height / normalized_line_height : 1;
      if (coarse_height < 0.62) continue;
      const int relative_turns = (pass.quarter_turns - base_.quarter_turns + 4) % 4;
      if (upright_probability < std::array{0.0, 0.35, 0.6, 0.35}[static_cast<size_t>(relative_turns)]) continue;
      line.confidence = sample_mean(map.strength, map.cell, line, 0, inset);
      line.unknown_fields.set("upright_probability", upright_probability);
      const double scale_fit = std::exp(-0.7 * std::pow(std::log(height / normalized_line_height), 2));
      fit_ends_to_ink(line, ink_mask);
      Detection detection = make_detection(transform_line(line, to_base),
                                           line.confidence * scale_fit * (0.5 + 0.5 * upright_probability));
      const auto overlaps = [&](const Detection& other) {
        return !(other.bounds & detection.bounds).empty() &&
               std::max(compute_covered_fraction(detection, other), compute_covered_fraction(other, detection)) >
                   min_overlap;
      };
      double rival_evidence = 0;
      for (const Detection& other : detections_) rival_evidence += overlaps(other) ? other.evidence : 0;

      // Digits look alike in every direction, so the recogniser decides whether an overlapped line is upside down.
      if (relative_turns == 2 && rival_evidence > 0) continue;
      const bool is_doubtful = coarse_height < 0.85 || relative_turns != 0;
      if (detection.evidence <= (is_doubtful ? 2 : 1) * replacement_margin * rival_evidence) continue;
      // At a coarse scale, the strokes of a picture look like text.
      if (pass.line_height > base_.line_height) detection.line.confidence *= 0.9;
      if (rival_evidence > 0) std::erase_if(detections_, overlaps);
      additions.push_back(std::move(detection));
    }
    detections_.append_range(additions);
  }

  const Image& page_;
  const MultiscaleOptions& options_;
  const std::function<DetectorOutput(const cv::Mat1b&)>& predict_;
  std::vector<cv::Mat1b> pyramid_;  ///< Each level has half the size of the previous one.
  const cv::Rect page_bounds_;
  std::optional<double> ink_contrast_;
  double measured_contrast_ = 0;
  Pass base_;
  std::vector<Detection> detections_;
};

}  // namespace

std::array<double, 4> DetectorOutput::count_text_cells() const {
  std::array<double, 4> counts{};
  for (size_t i = 0; i < counts.size(); ++i) counts[i] = cv::countNonZero(classes == static_cast<int>(1 + i));
  return counts;
}

std::vector<Line> detect_lines_multiscale(const Image& page, double line_height, const MultiscaleOptions& options,
                                          const std::function<DetectorOutput(const cv::Mat1b&)>& predict) {
  return MultiscaleDetector(page, options, predict).detect(line_height, options.detects_orientation);
}

}  // namespace midad::neural
