#include "structure/area_refinement.hpp"

#include <ranges>

namespace midad::structure {
namespace {

using Interval = std::pair<double, double>;

/// The gaps of `row` that come within `radius` of `x`, from left to right.
std::vector<Interval> find_gaps_near(const TextRow& row, double x, double radius) {
  std::vector<Interval> gaps;
  for (size_t i = 0; i < row.segments.size(); ++i) {
    const Segment& segment = row.segments[i];
    if (i > 0) gaps.emplace_back(row.segments[i - 1].right, segment.left);
    if (segment.left < x + radius && segment.right > x - radius) gaps.append_range(segment.inner_gaps);
  }
  std::erase_if(gaps, [&](const Interval& gap) { return gap.second < x - radius || gap.first > x + radius; });
  return gaps;
}

/// The position near `expected_x` at which most rows have a gap inside `column`; nullopt if too few have.
std::optional<double> find_common_gap(const TableArea& area, const Interval& column, double expected_x,
                                      double search_radius, double line_height) {
  const double radius = 0.25 * line_height;
  std::optional<double> best_x;
  double best_score = 0;
  for (int offset = -cvRound(search_radius); offset <= cvRound(search_radius); ++offset) {
    const double x = expected_x + offset;
    double score = 0;
    size_t blank_row_count = 0;
    for (const TextRow& row : area.rows) {
      double blank_width = 0, widest_gap = 0;
      for (const auto& [left, right] : find_gaps_near(row, x, radius)) {
        if (left <= column.first || right >= column.second) continue;
        blank_width += std::min(right, x + radius) - std::max(left, x - radius);
        widest_gap = std::max(widest_gap, right - left);
      }
      score += blank_width;
      // The two narrow gaps around a decimal point do not count.
      blank_row_count += widest_gap > 0.8 * radius || blank_width > 1.3 * radius;
    }
    if (score > best_score && 10 * blank_row_count >= 7 * area.rows.size())
      std::tie(best_score, best_x) = std::pair(score, x);
  }
  return best_x;
}

/// Divides the text at `x`, and removes the ink between the gaps there.
void split_row(TextRow& row, double x, double line_height) {
  const auto gaps = find_gaps_near(row, x, 0.15 * line_height);
  if (gaps.empty()) return;
  double start = gaps.front().first, end = gaps.back().second;
  // The rule's remains are thinner than a digit.
  const double max_thickness = 0.12 * line_height;
  for (const auto& [left, right] : find_gaps_near(row, x, 0.5 * line_height)) {
    if (right <= start && start - right <= max_thickness) start = left;
    if (left >= end && left - end <= max_thickness) end = right;
  }
  std::vector<Segment> segments;
  for (const Segment& segment : row.segments) {
    if (segment.left < start) segments.emplace_back(segment).right = std::min(segment.right, start);
    if (segment.right > end) segments.emplace_back(segment).left = std::max(segment.left, end);
  }
  if (!segments.empty()) row.segments = std::move(segments);
}

}  // namespace

void trim_rows(TableArea& area, double line_height) {
  const auto is_dirt = [&](const TextRow& row) {
    return 4 * row.segments.size() <= area.separators.size() &&
           std::ranges::none_of(row.segments, [](const Segment& segment) { return segment.line_index.has_value(); });
  };
  if (std::ranges::count_if(area.rows, is_dirt) + 2 <= std::ssize(area.rows)) std::erase_if(area.rows, is_dirt);
  const auto rule_count = std::ranges::count_if(area.separators, &Separator::rule);
  if (rule_count < 2) return;
  const auto is_outside = [&](const TextRow& row) {
    const double y = row.baseline - 0.25 * line_height;
    const auto is_present = [&](const Separator& separator) { return separator.rule && separator.rule->spans(y); };
    const auto is_crossed = [&](const Separator& separator) {
      const double x = separator.get_x(y);
      return std::ranges::any_of(row.segments,
                                 [&](const Segment& segment) { return segment.left < x && segment.right > x; });
    };
    return std::ranges::none_of(area.separators, is_present) &&
           (2 * row.segments.size() <= area.separators.size() ||
            5 * std::ranges::count_if(area.separators, is_crossed) > std::ssize(area.separators));
  };
  while (area.rows.size() > 2 && is_outside(area.rows.back())) area.rows.pop_back();
  while (area.rows.size() > 2 && is_outside(area.rows.front())) area.rows.erase(area.rows.begin());
}

void split_fused_columns(TableArea& area, double line_height) {
  constexpr size_t min_row_count = 6, min_separator_count = 5;
  if (area.rows.size() < min_row_count || area.separators.size() < min_separator_count) return;
  const double y = area.rows[area.rows.size() / 2].baseline;
  std::vector<double> edges, lefts, rights, widths;
  for (const Separator& separator : area.separators) edges.push_back(separator.get_x(y));
  for (const auto& [left, right] : edges | std::views::pairwise) widths.push_back(right - left);
  const double pitch = compute_median(widths);
  const auto is_regular = [&](double width) { return std::abs(width - pitch) < 0.2 * pitch; };
  if (5 * std::ranges::count_if(widths, is_regular) < 3 * std::ssize(widths)) return;
  for (const TextRow& row : area.rows) {
    lefts.push_back(row.segments.front().left);
    rights.push_back(row.segments.back().right);
  }
  edges.insert(edges.begin(), compute_quantile(lefts, 0.3) - 0.4 * line_height);
  edges.push_back(compute_quantile(rights, 0.7) + 0.4 * line_height);
  for (size_t i = 0; i + 1 < edges.size(); ++i) {
    // An outer column may be narrower than the others, so positions are measured from the inner edge.
    const double width = edges[i + 1] - edges[i];
    const bool is_outer = i == 0 || i + 2 == edges.size();
    const int count = cvFloor(width / pitch + (is_outer ? 0.7 : 0.3));
    for (int part = 1; part < count; ++part) {
      const double offset = part * (is_outer ? pitch : width / count);
      const auto x = find_common_gap(area, {edges[i], edges[i + 1]}, i == 0 ? edges[1] - offset : edges[i] + offset,
                                     0.2 * pitch, line_height);
      if (!x) continue;
      for (TextRow& row : area.rows) split_row(row, *x, line_height);
      area.separators.push_back({nullptr, *x, *x});
    }
  }
  std::ranges::sort(area.separators, {}, [y](const Separator& separator) { return separator.get_x(y); });
}

}  // namespace midad::structure
