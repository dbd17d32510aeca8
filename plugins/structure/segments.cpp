#include "structure/segments.hpp"

#include <opencv2/imgproc.hpp>
#include <ranges>

namespace midad::structure {
namespace {

constexpr double ink_contrast = 0.42, min_ink_darkness = 16;

/// The part of a line in which every word has ink, and its neighbours have none.
class LineCore {
 public:
  LineCore(const Line& line, const cv::Size& size, double max_height)
      : left(std::clamp(cvFloor(line.baseline.front().x), 0, size.width)),
        right(std::clamp(cvCeil(line.baseline.back().x), left, size.width)),
        height(std::min(line.above + line.below, max_height)),
        line_(line),
        row_count_(size.height) {}

  double get_baseline(double x) const { return interpolate_y(line_.baseline, x); }
  cv::Range get_rows(double x) const {
    const double y = get_baseline(x);
    return {std::clamp(cvRound(y - 0.42 * height), 0, row_count_),
            std::clamp(cvRound(y + 0.02 * height), 0, row_count_)};
  }
  /// Moves each end outwards over the ink that it cuts through, by up to a line's height.
  void extend_ends(const cv::Mat1b& ink) {
    const int margin = std::max(1, cvRound(0.15 * height)), max_shift = cvRound(height);
    for (int shift = 0; shift < max_shift && left > 0 && count_ink(ink, left - margin, left) > 0; ++shift) --left;
    for (int shift = 0; shift < max_shift && right < ink.cols && count_ink(ink, right, right + margin) > 0; ++shift)
      ++right;
  }
  /// In the columns from `begin` up to `end`.
  int count_ink(const cv::Mat1b& ink, int begin, int end) const {
    const cv::Range rows = get_rows(begin);
    int count = 0;
    for (int x = std::max(begin, 0); x < std::min(end, ink.cols); ++x) {
      for (int y = rows.start; y < rows.end; ++y) count += ink(y, x) != 0;
    }
    return count;
  }

  int left, right;
  double height;

 private:
  const Line& line_;
  int row_count_;
};

/// The columns next to a vertical rule's erased band, if the rule passes through `core`.
std::optional<std::pair<int, int>> find_crossing(const Rule& rule, const LineCore& core) {
  const double y = core.get_baseline(rule.get_offset(core.get_baseline(core.left))) - 0.2 * core.height;
  const double x = rule.get_offset(y), radius = rule.thickness / 2 + 1;
  const int left = cvRound(x - radius) - 1, right = cvRound(x + radius);
  // The ends of a faint rule may not have been found.
  if (y < rule.get_start() - core.height || y > rule.get_end() + core.height || left < core.left || right >= core.right)
    return std::nullopt;
  return std::pair(left, right);
}

bool has_crossing_stroke(const cv::Mat1b& ink, const LineCore& core, int left, int right) {
  const cv::Range rows = core.get_rows(left);
  for (int y = rows.start; y < rows.end; ++y) {
    if (ink(y, left) != 0 && ink(y, right) != 0) return true;
  }
  return false;
}

/// Removes the rules that often pass through words.
void remove_ignored_rules(std::vector<Rule>& rules, const std::vector<LineCore>& cores, const cv::Mat1b& ink,
                          double line_height) {
  const int margin = std::max(1, cvRound(0.08 * line_height));
  size_t used_count = 0;
  const size_t removed_count = std::erase_if(rules, [&](const Rule& rule) {
    int crossing_count = 0, word_count = 0;
    for (const LineCore& core : cores) {
      const auto crossing = find_crossing(rule, core);
      if (!crossing || !rule.is_visible(core.get_baseline(crossing->first) - 0.2 * core.height, 0)) continue;
      ++crossing_count;
      word_count += core.count_ink(ink, crossing->first + 1 - margin, crossing->first + 1) > 0 &&
                    core.count_ink(ink, crossing->second, crossing->second + margin) > 0;
    }
    // The detector may have ended the other rows' lines at the rule.
    const double row_count = std::max<double>(crossing_count, (rule.get_end() - rule.get_start()) / (8 * line_height));
    used_count += crossing_count > 0;
    return word_count >= 2 && word_count > 0.3 * row_count;
  });
  if (removed_count >= 4 && 3 * removed_count > used_count) rules.clear();
}

void add_line_segments(const LineCore& core, size_t line_index, const cv::Mat1b& ink, const SegmentedPage& page,
                       std::vector<Segment>& segments) {
  std::vector<int> rule_columns;
  for (const Rule& rule : page.rules.vertical) {
    const auto crossing = find_crossing(rule, core);
    if (!crossing) continue;
    const double y = page.get_text_middle(core.get_baseline(crossing->first));
    if (rule.is_visible(y, 2 * page.line_height) && !page.rules.is_interrupted(rule, y, page.line_height) &&
        !has_crossing_stroke(ink, core, crossing->first, crossing->second))
      rule_columns.push_back(crossing->second);
  }
  const double min_gap = min_gap_width * std::max(core.height, page.line_height),
               min_area = 0.01 * core.height * core.height;
  int begin = 0, end = 0, area = 0;
  std::vector<std::pair<double, double>> inner_gaps;
  const auto flush_segment = [&] {
    if (std::exchange(area, 0) >= std::max(min_area, 1.0))
      segments.push_back({1.0 * begin, 1.0 * end, core.get_baseline((begin + end) / 2.0), line_index, inner_gaps});
    inner_gaps.clear();
  };
  for (int x = core.left; x < core.right; ++x) {
    const int count = core.count_ink(ink, x, x + 1);
    if (count == 0) continue;
    if (x - end >= min_gap ||
        std::ranges::any_of(rule_columns, [&](int column) { return column >= end && column <= x; }))
      flush_segment();
    if (area > 0 && x - end >= 0.12 * core.height) inner_gaps.emplace_back(end, x);
    if (area == 0) begin = x;
    end = x + 1;
    area += count;
  }
  flush_segment();
}

/// The ink of the size of characters that touches no line's core. Modifies `ink`.
std::vector<Segment> find_missed_glyphs(cv::Mat1b& ink, const RectifiedPage& page,
                                        const std::vector<cv::Rect2d>& pictures) {
  constexpr uint8_t core_level = 1;
  for (const Line& line : page.lines) {
    const double height = line.above + line.below;
    const Point chord{line.baseline.back().x - line.baseline.front().x,
                      line.baseline.back().y - line.baseline.front().y};
    const double scale = 0.42 * height / std::max(std::hypot(chord.x, chord.y), 1.0);
    std::vector<cv::Point> outline;
    for (const Point& point : line.baseline) outline.emplace_back(cvRound(point.x), cvRound(point.y));
    for (const Point& point : line.baseline | std::views::reverse)
      outline.emplace_back(cvRound(point.x + scale * chord.y), cvRound(point.y - scale * chord.x));
    cv::fillPoly(ink, std::vector<std::vector<cv::Point>>{outline}, core_level);
  }
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(ink, contours, cv::RETR_LIST, cv::CHAIN_APPROX_SIMPLE);
  std::vector<Segment> glyphs;
  for (const auto& contour : contours) {
    const cv::Rect bounds = cv::boundingRect(contour);
    const double height = bounds.height / page.line_height, width = bounds.width / page.line_height;
    // Holes have the positive orientation.
    if (height < 0.3 || height > 1.1 || width > 4 || bounds.width < 3 || cv::contourArea(contour, true) > 0) continue;
    const auto is_inside = [&](const cv::Rect2d& picture) { return picture.contains(bounds.tl()); };
    if (cv::countNonZero(ink(bounds) == core_level) > 0 || std::ranges::any_of(pictures, is_inside)) continue;
    double max_darkness = 0;
    cv::minMaxLoc(page.darkness(bounds), nullptr, &max_darkness);
    if (max_darkness > 0.7 * page.contrast)
      glyphs.push_back({1.0 * bounds.x, 1.0 * bounds.br().x, 1.0 * bounds.br().y, std::nullopt});
  }
  return glyphs;
}

/// Extends each row from left to right, so that it follows a curved page.
std::vector<TextRow> chain_rows(std::vector<Segment> segments, double line_height) {
  std::ranges::stable_sort(segments, {}, &Segment::left);
  std::vector<TextRow> rows;  // `baseline` is that of the right end here.
  for (Segment& segment : segments) {
    const auto get_distance = [&](const TextRow& row) { return std::abs(row.baseline - segment.baseline); };
    auto row = std::ranges::min_element(rows, {}, get_distance);
    if (row == rows.end() || get_distance(*row) > 0.5 * line_height)
      row = rows.insert(rows.end(), {{}, segment.baseline});
    // The bottom of a glyph may be that of a descender.
    if (!segment.line_index && get_distance(*row) > 0.12 * line_height) segment.baseline = row->baseline;
    row->baseline = segment.line_index ? segment.baseline : (row->baseline + segment.baseline) / 2;
    row->segments.push_back(segment);
  }
  for (TextRow& row : rows) {
    row.baseline = 0;
    for (const Segment& segment : row.segments)
      row.baseline += segment.baseline / static_cast<double>(row.segments.size());
  }
  std::ranges::sort(rows, {}, &TextRow::baseline);
  return rows;
}

/// Joins missed glyphs, and the segments of lines that overlap or nearly touch.
void merge_adjacent_segments(TextRow& row, const SegmentedPage& page) {
  std::vector<Segment> merged;
  for (const Segment& segment : row.segments) {
    const double y = page.get_text_middle(segment.baseline);
    const auto is_between = [&](const Rule& rule) {
      return rule.spans(y) && rule.get_offset(y) >= merged.back().right && rule.get_offset(y) <= segment.left;
    };
    if (merged.empty() || segment.left - merged.back().right >= min_gap_width * page.line_height ||
        std::ranges::any_of(page.rules.vertical, is_between)) {
      merged.push_back(segment);
      continue;
    }
    Segment& previous = merged.back();
    if (segment.left > previous.right) previous.inner_gaps.emplace_back(previous.right, segment.left);
    previous.inner_gaps.append_range(segment.inner_gaps);
    previous.right = std::max(previous.right, segment.right);
    if (previous.line_index && segment.line_index) previous.merged_line_indices.push_back(*segment.line_index);
    if (previous.line_index || !segment.line_index) continue;
    previous.baseline = segment.baseline;
    previous.line_index = segment.line_index;
  }
  row.segments = std::move(merged);
}

}  // namespace

double TextRow::get_baseline(double x) const {
  return std::ranges::min_element(segments, {},
                                  [x](const Segment& segment) { return std::abs(segment.get_centre() - x); })
      ->baseline;
}

SegmentedPage::SegmentedPage(const RectifiedPage& page, const std::vector<cv::Rect2d>& pictures)
    : line_height(page.line_height) {
  cv::Mat1b ink = page.darkness > std::max(ink_contrast * page.contrast, min_ink_darkness);
  rules = extract_rules(page, ink);
  std::vector<LineCore> cores;
  std::vector<size_t> line_indices;
  for (size_t i = 0; i < page.lines.size(); ++i) {
    if (!is_horizontal(page.lines[i].baseline)) continue;
    cores.emplace_back(page.lines[i], ink.size(), 1.2 * line_height).extend_ends(ink);
    line_indices.push_back(i);
  }
  remove_ignored_rules(rules.vertical, cores, ink, line_height);
  std::vector<Segment> segments;
  for (size_t i = 0; i < cores.size(); ++i) add_line_segments(cores[i], line_indices[i], ink, *this, segments);
  // Many more glyphs than segments are texture or noise.
  if (const auto glyphs = find_missed_glyphs(ink, page, pictures); glyphs.size() < 20 + 8 * segments.size())
    segments.append_range(glyphs);
  rows = chain_rows(std::move(segments), line_height);
  for (TextRow& row : rows) merge_adjacent_segments(row, *this);
}

}  // namespace midad::structure
