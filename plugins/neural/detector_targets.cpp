#include "neural/detector_targets.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>
#include <ranges>

#include "lib/geometry/strip.hpp"
#include "lib/geometry/tracing.hpp"

namespace midad::neural {
namespace {

/// The targets of a cell, each with its weight in the loss.
enum Target {
  baseline_target,
  baseline_weight,
  above_target,
  below_target,
  height_weight,
  class_target,
  class_weight,
  target_count
};

double compute_detection_loss(const Logits& logits, const GroundTruth& truth, float* gradient) {
  const size_t cell_count = truth.dense_targets.size() / target_count;
  const float scale = 100 / static_cast<float>(cell_count);
  double loss = 0;
  for (size_t cell = 0; cell < cell_count; ++cell, gradient += channel_count) {
    const float* const value = logits.values + cell * channel_count;
    const float* const target = truth.dense_targets.data() + cell * target_count;
    const float logit = value[on_baseline], exponential = std::exp(-std::abs(logit));
    loss +=
        target[baseline_weight] * (std::max(logit, 0.0F) - logit * target[baseline_target] + std::log(1 + exponential));
    gradient[on_baseline] =
        scale * target[baseline_weight] * ((logit > 0 ? 1 : exponential) / (1 + exponential) - target[baseline_target]);
    for (const int side : {0, 1}) {
      // The pseudo-Huber loss is robust to imprecise outlines.
      const float residual = value[log_above + side] - target[above_target + side];
      const float root = std::sqrt(residual * residual + 0.02F);
      loss += target[height_weight] * root;
      gradient[log_above + side] = scale * target[height_weight] * residual / root;
    }
    const float max_logit = *std::max_element(value + no_text, value + channel_count);
    float sum = 0;
    for (int c = no_text; c < channel_count; ++c) sum += gradient[c] = std::exp(value[c] - max_logit);
    const int true_class = no_text + static_cast<int>(target[class_target]);
    loss += target[class_weight] * (std::log(sum) + max_logit - value[true_class]);
    for (int c = no_text; c < channel_count; ++c)
      gradient[c] = scale * target[class_weight] * (gradient[c] / sum - (c == true_class ? 1.0F : 0.0F));
  }
  return scale * loss;
}

/// The mean loss per cell, which unlike an error count still decreases once all lines are detected.
double compute_detection_error(const Logits& logits, const GroundTruth& truth) {
  std::vector<float> gradient(static_cast<size_t>(logits.frame_count * logits.class_count));
  return compute_detection_loss(logits, truth, gradient.data()) / 100;
}

int get_quarter_turns(const Line& line) {
  const Point from = line.baseline.front(), to = line.baseline.back();
  return (cvRound(std::atan2(to.y - from.y, to.x - from.x) / (std::numbers::pi / 2)) + 4) % 4;
}

/// The targets of a crop, in the network's column-major cell order. Baselines are learnt for upright lines near the
/// normalised height. Other text gets only its orientation and height, from which inference chooses further passes.
class Targets {
 public:
  Targets(cv::Size size, cv::Size cell, const std::vector<Line>& lines)
      : cell_(cell),
        grid_(size.width / cell.width, size.height / cell.height),
        values_(static_cast<size_t>(grid_.area()) * target_count) {
    for (const auto target : values_ | std::views::chunk(int{target_count})) {
      target[baseline_weight] = 1;
      target[class_weight] = 0.3F;
    }
    for (const Line& line : lines) add_area(line);
    for (const Line& line : lines) {
      if (get_quarter_turns(line) == 0 && is_in_scale_range(line)) add_baseline(line);
    }
  }

  std::vector<float> release_values() && { return std::move(values_); }

 private:
  static double get_scale(const Line& line) { return (line.above + line.below) / normalized_line_height; }
  static bool is_in_scale_range(const Line& line) { return get_scale(line) > 0.4 && get_scale(line) < 2.1; }

  float* get_cell(int x, int y) { return &values_[static_cast<size_t>(x * grid_.height + y) * target_count]; }

  static void set_heights(float* target, const Line& line, float weight) {
    target[above_target] = static_cast<float>(std::log(std::max(line.above, 2.0) / reference_above));
    target[below_target] = static_cast<float>(std::log(std::max(line.below, 2.0) / reference_below));
    target[height_weight] = weight;
  }

  void for_each_cell(const Line& line, const std::function<void(float*)>& visit) {
    constexpr int fraction_bits = 4;
    std::vector<cv::Point> outline;
    for (const Point& point : compute_outline(line))
      outline.push_back(cv::Point2d(point.x / cell_.width - 0.5, point.y / cell_.height - 0.5) * (1 << fraction_bits));
    cv::Mat1b mask(grid_, 0);
    cv::fillPoly(mask, std::vector<std::vector<cv::Point>>{outline}, 1, cv::LINE_8, fraction_bits);
    std::vector<cv::Point> cells;
    cv::findNonZero(mask, cells);
    for (const cv::Point& cell : cells) visit(get_cell(cell.x, cell.y));
  }

  void add_area(const Line& line) {
    const double scale = get_scale(line);
    const int quarter_turns = get_quarter_turns(line);
    const bool is_oversized = scale > 3.2;
    if (!is_oversized && (quarter_turns == 2 || (quarter_turns == 0 && !is_in_scale_range(line))))
      for_each_cell(line, [](float* target) { target[baseline_weight] = 0; });
    Line body = line;
    body.above *= 0.8;
    body.below *= 0.4;
    for_each_cell(body, [&](float* target) {
      target[class_target] = static_cast<float>(1 + quarter_turns);
      target[class_weight] = scale > 2.1 || scale < 0.3 ? 0.05F : 0.3F;
      set_heights(target, line, 0.08F);
    });
  }

  /// Short lines, such as single digits, are lengthened and weighted up, since they cover few cells.
  void add_baseline(const Line& line) {
    const double height = line.above + line.below;
    Points points = to_points(line.baseline);
    const double length = points.back().x - points.front().x, extension = std::max(0.75 * height - length, 0.0) / 2;
    points.front().x -= extension;
    points.back().x += extension;
    const double sigma = std::max(0.12 * height, 0.7 * cell_.height),
                 extra_weight = std::clamp(3 * height / length - 1, 0.0, 3.0);
    for (int x = std::max(0, cvCeil(points.front().x / cell_.width - 0.5));
         x < grid_.width && (x + 0.5) * cell_.width < points.back().x; ++x) {
      const double baseline_y = interpolate_y(points, (x + 0.5) * cell_.width);
      for (int y = std::max(0, cvFloor((baseline_y - 2.5 * sigma) / cell_.height));
           y < grid_.height && y * cell_.height < baseline_y + 2.5 * sigma; ++y) {
        const auto strength =
            static_cast<float>(std::exp(-0.5 * std::pow(((y + 0.5) * cell_.height - baseline_y) / sigma, 2)));
        float* const target = get_cell(x, y);
        if (strength <= target[baseline_target]) continue;
        target[baseline_target] = strength;
        target[baseline_weight] = static_cast<float>(1 + extra_weight * strength);
        set_heights(target, line, std::max(0.5F * strength, 0.08F));
      }
    }
  }

  cv::Size cell_, grid_;
  std::vector<float> values_;
};

void augment_strokes(cv::Mat1b& levels, Random& random) {
  if (const double choice = random.uniform(); choice < 0.2) {
    const cv::Mat1b original = levels.clone();
    cv::morphologyEx(original, levels, choice < 0.1 ? cv::MORPH_DILATE : cv::MORPH_ERODE, cv::Mat::ones(2, 2, CV_8U));
    cv::addWeighted(original, 0.4, levels, 0.6, 0, levels);
  }
  if (random.chance(0.12)) {
    cv::Mat noise(levels.size(), CV_16S);
    cv::RNG(random.bits()).fill(noise, cv::RNG::NORMAL, 0, random.uniform(1, 10));
    cv::add(levels, noise, levels, cv::noArray(), CV_8U);
  }
}

}  // namespace

const Objective detection{"validation_loss", compute_detection_loss, compute_detection_error};

Input make_network_input(const cv::Mat1b& levels, double paper_level, double ink_range) {
  Input input{levels.cols, std::vector<float>(levels.total())};
  cv::Mat1f columns(levels.cols, levels.rows, input.values.data());
  cv::Mat(levels.t()).convertTo(columns, CV_32F, 1 / ink_range, -paper_level / ink_range);
  return input;
}

TrainingPage::TrainingPage(const Image& page, std::vector<Line> truth) : lines(std::move(truth)) {
  constexpr double oversampling = 1.25;
  std::erase_if(lines, [](const Line& line) { return line.baseline.size() < 2; });
  const double factor =
      std::min(oversampling * normalized_line_height / std::max(compute_median_height(lines), 4.0), 1.0);
  grey = resize_image(view(page), {cvCeil(page.width() * factor), cvCeil(page.height() * factor)});
  const Affine to_grey = Affine{{1.0 * grey.cols / page.width(), 0, 0, 0, 1.0 * grey.rows / page.height(), 0}}.after(
      page.to_page().inverse());
  for (Line& line : lines) line = transform_line(line, to_grey);
  line_height = std::max(compute_median_height(lines), 4.0);
  ink_contrast = measure_ink_contrast(grey, estimate_background(grey));
}

Input TrainingPage::sample_crop(cv::Size size, cv::Size cell, Random random) const {
  const double orientation_choice = random.uniform();
  const int quarter_turns = orientation_choice < 0.8     ? 0
                            : orientation_choice < 0.91  ? 2
                            : orientation_choice < 0.955 ? 1
                                                         : 3;
  Point center{random.uniform(0.05, 0.95) * grey.cols, random.uniform(0.05, 0.95) * grey.rows};
  double height = line_height;
  if (random.chance(lines.size() > 2 ? 0.7 : 0.15)) {
    const Line& anchor = random.pick(lines);
    const double position = std::clamp(random.uniform(-0.2, 1.2), 0.0, 1.0);
    height = std::clamp(anchor.above + anchor.below, 0.5 * line_height, 4 * line_height);
    center = {std::lerp(anchor.baseline.front().x, anchor.baseline.back().x, position) + random.bell(2 * height),
              std::lerp(anchor.baseline.front().y, anchor.baseline.back().y, position) + random.bell(height)};
  }
  const double zoom =
      normalized_line_height / height * std::exp(random.chance(0.75) ? random.bell(0.2) : random.uniform(-1, 1));
  const double angle = quarter_turns * std::numbers::pi / 2 + random.bell(random.chance(0.8) ? 0.015 : 0.14);
  const double scale_x = std::exp(random.bell(0.13)), cosine = zoom * std::cos(angle), sine = zoom * std::sin(angle);
  const Affine map = Affine{{cosine, -sine, size.width / 2.0, sine, cosine, size.height / 2.0}}.after(
      {{scale_x, 0, -scale_x * center.x, 0, 1, -center.y}});

  // Strong reductions are supersampled, as the image pyramid does in inference.
  const int supersampling = zoom < 0.6 ? 2 : 1;
  cv::Mat1b pixels;
  cv::warpAffine(grey, pixels, cv::Matx23d(map.m.data()) * supersampling, size * supersampling, cv::INTER_LINEAR,
                 cv::BORDER_REPLICATE);
  if (supersampling > 1) pixels = resize_image(pixels, size);
  const double polarity = random.chance(0.03) ? -1 : 1;
  cv::Mat1b levels = make_contrast_map(pixels, polarity * ink_contrast * std::exp(random.uniform(-0.25, 0.6)));
  augment_strokes(levels, random);

  std::vector<Line> visible_lines;
  for (const Line& line : lines) {
    const double margin = zoom * (line.above + line.below);
    const Point start = map(line.baseline.front()), end = map(line.baseline.back());
    const cv::Rect2d bounds(cv::Point2d(start.x, start.y), cv::Point2d(end.x, end.y));
    if (bounds.x < size.width + margin && bounds.y < size.height + 2 * margin && bounds.br().x > -margin &&
        bounds.br().y > -2 * margin)
      visible_lines.push_back(transform_line(line, map));
  }
  Input input = make_network_input(levels, contrast_map_zero, contrast_map_range);
  input.targets = Targets(size, cell, visible_lines).release_values();
  return input;
}

}  // namespace midad::neural
