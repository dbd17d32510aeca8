#include "structure/rules.hpp"

#include <opencv2/imgproc.hpp>

namespace midad::structure {
namespace {

// Lengths are in line heights.
struct RuleLimits {
  bool is_vertical;
  double min_run;     ///< Exceeds the strokes of a letter.
  double min_length;  ///< After its pieces are joined.
};
constexpr RuleLimits vertical_limits{true, 0.9, 2}, horizontal_limits{false, 1.5, 3};
constexpr double max_thickness = 0.3, max_double_thickness = 0.6, max_break = 4, rule_contrast = 0.22,
                 min_darkness = 12;
constexpr size_t max_piece_count = 5000;

/// Traces the run of `mask` inside `bounds`. Both are transposed for a vertical rule.
Rule trace_piece(const cv::Mat1b& mask, const cv::Rect& bounds, int step) {
  Rule rule;
  std::vector<double> thicknesses;
  const int sample_count = 2 + mask.cols / step;
  for (int i = 0; i < sample_count; ++i) {
    const int x = (2 * i + 1) * mask.cols / (2 * sample_count);
    double sum = 0, count = 0;
    for (int y = 0; y < mask.rows; ++y) {
      sum += mask(y, x) != 0 ? y + 0.5 : 0;
      count += mask(y, x) != 0;
    }
    rule.points.push_back({bounds.x + x + 0.5, bounds.y + sum / std::max(count, 1.0)});
    thicknesses.push_back(count);
  }
  // The mask was dilated by a pixel on each side.
  rule.thickness = std::max(compute_quantile(thicknesses, 0.7) - 2, 1.0);
  rule.pieces = {{bounds.x, bounds.br().x}};
  return rule;
}

std::vector<Rule> find_pieces(const RectifiedPage& page, const cv::Mat1b& faint_ink, const RuleLimits& limits) {
  const auto make_kernel = [&](int length, int width) {
    return cv::Mat1b(limits.is_vertical ? cv::Size(width, length) : cv::Size(length, width), 1);
  };
  const int run_length = page.to_pixels(limits.min_run) | 1;
  cv::Mat1b mask;
  cv::dilate(faint_ink, mask, make_kernel(1, 3));
  cv::erode(mask, mask, make_kernel(run_length, 1), {-1, -1}, 1, cv::BORDER_CONSTANT, 0);
  if (cv::countNonZero(mask) == 0) return {};
  cv::dilate(mask, mask, make_kernel(run_length, 1));
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(mask, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
  std::vector<Rule> pieces;
  for (size_t i = 0; i < std::min(contours.size(), max_piece_count); ++i) {
    const cv::Rect bounds = cv::boundingRect(contours[i]);
    const cv::Rect oriented = limits.is_vertical ? cv::Rect(bounds.y, bounds.x, bounds.height, bounds.width) : bounds;
    // The two lines of a double rule often merge.
    const double thickness_limit =
        (oriented.width > 4 * page.line_height && limits.is_vertical ? max_double_thickness : max_thickness) *
        page.line_height;
    if (oriented.height > thickness_limit + 3 + 0.08 * oriented.width) continue;
    cv::Mat1b piece_mask(bounds.size(), 0);
    cv::drawContours(piece_mask, contours, static_cast<int>(i), 255, cv::FILLED, cv::LINE_8, cv::noArray(), 0,
                     -bounds.tl());
    if (limits.is_vertical) piece_mask = piece_mask.t();
    Rule piece = trace_piece(piece_mask, oriented, page.to_pixels(1.5));
    if (piece.thickness <= thickness_limit) pieces.push_back(std::move(piece));
  }
  return pieces;
}

std::vector<Rule> join_pieces(std::vector<Rule> pieces, double line_height) {
  std::ranges::sort(pieces, {}, &Rule::get_start);
  std::vector<Rule> rules;
  for (Rule& piece : pieces) {
    const auto rule = std::ranges::find_if(rules, [&](const Rule& other) {
      const double gap = piece.get_start() - other.get_end();
      return gap > -line_height && gap < max_break * line_height && piece.points.front().x > other.points.back().x &&
             std::abs(piece.points.front().y - other.points.back().y) <
                 0.12 * line_height + 0.015 * gap + std::abs(piece.thickness - other.thickness) / 2;
    });
    if (rule == rules.end()) {
      rules.push_back(std::move(piece));
    } else {
      if (piece.get_end() - piece.get_start() > rule->get_end() - rule->get_start()) rule->thickness = piece.thickness;
      rule->points.append_range(piece.points);
      rule->pieces.push_back(piece.pieces.front());
    }
  }
  return rules;
}

/// Connected scripts and serifs form horizontal runs inside a line.
bool is_part_of_text(const Rule& piece, const RectifiedPage& page) {
  constexpr double max_length = 8;
  const double x = (piece.get_start() + piece.get_end()) / 2, y = piece.get_offset(x);
  return piece.get_end() - piece.get_start() < max_length * page.line_height &&
         std::ranges::any_of(
             page.lines,
             [&](const Line& line) {
               if (x < line.baseline.front().x || x > line.baseline.back().x) return false;
               const double depth = (y - interpolate_y(line.baseline, x)) / (line.above + line.below);
               return depth > -0.5 && depth < 0.1;
             });
}

/// The ascenders and descenders of successive lines may align, but they leave most of the distance uncovered.
bool is_long_enough(const Rule& rule, double min_length) {
  double visible_length = 0, longest_piece = 0;
  for (const auto& [start, end] : rule.pieces) {
    visible_length += end - start;
    longest_piece = std::max(longest_piece, end - start);
  }
  return longest_piece >= min_length ||
         (visible_length >= 2 * min_length && visible_length > 0.6 * (rule.get_end() - rule.get_start()));
}

void erase_rule(const Rule& rule, bool is_vertical, cv::Mat1b& ink) {
  const double radius = rule.thickness / 2 + 1;
  const int width = is_vertical ? ink.cols : ink.rows;
  for (int position = cvRound(rule.get_start()); position < cvRound(rule.get_end()); ++position) {
    const double centre = rule.get_offset(position);
    for (int i = std::max(cvRound(centre - radius), 0); i < std::min(cvRound(centre + radius), width); ++i)
      (is_vertical ? ink(position, i) : ink(i, position)) = 0;
  }
}

}  // namespace

bool Rules::is_interrupted(const Rule& rule, double y, double line_height) const {
  if (rule.is_visible(y, 0)) return false;
  double nearest_end = HUGE_VAL;
  for (const auto& [start, end] : rule.pieces) {
    for (const double position : {start, end}) {
      if (std::abs(position - y) < std::abs(nearest_end - y)) nearest_end = position;
    }
  }
  const double x = rule.get_offset(nearest_end);
  return std::ranges::any_of(horizontal, [&](const Rule& other) {
    return other.spans(x) && std::abs(other.get_offset(x) - nearest_end) < 0.25 * line_height;
  });
}

Rules extract_rules(const RectifiedPage& page, cv::Mat1b& ink) {
  const cv::Mat1b faint_ink = page.darkness > std::max(rule_contrast * page.contrast, min_darkness);
  const auto extract = [&](const RuleLimits& limits) {
    std::vector<Rule> pieces = find_pieces(page, faint_ink, limits);
    if (!limits.is_vertical) std::erase_if(pieces, [&](const Rule& piece) { return is_part_of_text(piece, page); });
    std::vector<Rule> rules = join_pieces(std::move(pieces), page.line_height);
    std::erase_if(rules, [&](const Rule& rule) { return !is_long_enough(rule, limits.min_length * page.line_height); });
    for (const Rule& rule : rules) erase_rule(rule, limits.is_vertical, ink);
    return rules;
  };
  return {extract(horizontal_limits), extract(vertical_limits)};
}

}  // namespace midad::structure
