#include "layout/line_order.hpp"

#include <numeric>

#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

/// A line on the deskewed page, with x increasing in reading direction.
struct Span {
  size_t index;
  double start, end, y, height, gutter_tolerance;

  double get_length() const { return end - start; }
  bool overlaps(const Span& other) const {
    return std::min(end, other.end) - std::max(start, other.start) > 0.6 * std::min(height, other.height);
  }
};
using Spans = std::vector<Span>;

Spans make_spans(const std::vector<Line>& lines, bool is_rtl, double gutter_tolerance) {
  cv::Point2d along;
  for (const Line& line : lines) along += to_points(line.baseline).back() - to_points(line.baseline).front();
  along = cv::norm(along) > 0 ? along / cv::norm(along) : cv::Point2d(1, 0);
  const cv::Point2d down{-along.y, along.x}, reading_direction = is_rtl ? -along : along;
  Spans spans;
  for (const Line& line : lines) {
    const Points points = to_points(line.baseline);
    const auto [start, end] =
        std::minmax({points.front().dot(reading_direction), points.back().dot(reading_direction)});
    const cv::Point2d sum = std::accumulate(points.begin(), points.end(), cv::Point2d());
    spans.push_back({spans.size(), start, end, sum.dot(down) / static_cast<double>(points.size()),
                     line.above + line.below, gutter_tolerance});
  }
  return spans;
}

std::vector<Spans> group_rows(Spans spans) {
  std::ranges::stable_sort(spans, {}, &Span::y);
  std::vector<Spans> rows;
  for (const Span& span : spans) {
    const auto is_same_row = [&](const Span& other) {
      return span.y - other.y < 0.5 * std::max(span.height, other.height) && !span.overlaps(other);
    };
    if (rows.empty() || !std::ranges::all_of(rows.back(), is_same_row)) rows.emplace_back();
    rows.back().push_back(span);
  }
  for (Spans& row : rows) std::ranges::sort(row, {}, &Span::start);
  return rows;
}

/// Splits `spans` at the gutters that run through their full height.
std::vector<Spans> split_strips(Spans spans) {
  std::ranges::sort(spans, {}, &Span::start);
  std::vector<Spans> strips;
  double max_end = -HUGE_VAL;
  for (const Span& span : spans) {
    if (span.start > max_end - span.gutter_tolerance * span.height) strips.emplace_back();
    strips.back().push_back(span);
    max_end = std::max(max_end, span.end);
  }
  return strips;
}

/// True for text columns and margin notes, which are read sequentially. False for tables and numbered lists, which are
/// read by rows.
bool are_separate_columns(const Spans& first, const Spans& second) {
  const auto get_vertical_extent = [](const Spans& strip) {
    const auto [top, bottom] = std::ranges::minmax(strip, {}, &Span::y);
    return std::pair(top.y - top.height, bottom.y);
  };
  const auto [a, b] = std::pair(get_vertical_extent(first), get_vertical_extent(second));
  if (std::min(first.size(), second.size()) < 2 || std::min(a.second, b.second) <= std::max(a.first, b.first))
    return false;
  const auto is_prose = [](const Spans& strip) {
    return 2 * std::ranges::count_if(strip, [](const Span& span) { return span.get_length() > 5 * span.height; }) >
           std::ssize(strip);
  };
  if (std::min(first.size(), second.size()) >= 3 && is_prose(first) && is_prose(second)) return true;
  const Spans &smaller = first.size() < second.size() ? first : second, &larger = &smaller == &first ? second : first;
  const auto is_row_aligned = [&](const Span& span) {
    return std::ranges::any_of(larger,
                               [&](const Span& other) { return std::abs(other.y - span.y) < 0.25 * span.height; });
  };
  return 4 * std::ranges::count_if(smaller, is_row_aligned) < 3 * std::ssize(smaller);
}

void order_spans(const Spans& spans, Spans& ordered);

void order_band(const Spans& band, Spans& ordered) {
  std::vector<Spans> columns;
  for (const Spans& strip : split_strips(band)) {
    if (columns.empty() || are_separate_columns(columns.back(), strip)) columns.emplace_back();
    columns.back().insert(columns.back().end(), strip.begin(), strip.end());
  }
  if (columns.size() == 1) {
    for (const Spans& row : group_rows(band)) ordered.insert(ordered.end(), row.begin(), row.end());
  } else {
    for (const Spans& column : columns) order_spans(column, ordered);
  }
}

/// A band is a maximal sequence of rows that share a gutter.
void order_spans(const Spans& spans, Spans& ordered) {
  if (split_strips(spans).size() > 1) return order_band(spans, ordered);
  Spans band;
  for (const Spans& row : group_rows(spans)) {
    Spans extended_band = band;
    extended_band.insert(extended_band.end(), row.begin(), row.end());
    if (!band.empty() && split_strips(extended_band).size() == 1) {
      order_band(band, ordered);
      extended_band = row;
    }
    band = std::move(extended_band);
  }
  order_band(band, ordered);
}

}  // namespace

std::vector<OrderedLine> order_lines(const std::vector<Line>& lines, bool is_rtl, double gutter_tolerance,
                                     int first_block) {
  if (lines.empty()) return {};
  if (std::ranges::any_of(lines, [](const Line& line) { return line.baseline.empty(); }))
    throw Error("a line has no baseline");
  Spans ordered;
  order_spans(make_spans(lines, is_rtl, gutter_tolerance), ordered);
  std::vector<OrderedLine> result;
  Span block{};
  int block_count = 0;
  for (const Span& span : ordered) {
    const double offset_y = span.y - block.y;
    const bool continues_block = block_count > 0 && offset_y > -0.5 * span.height && offset_y < 2.2 * span.height &&
                                 (span.overlaps(block) || offset_y < 0.5 * span.height);
    block = {0,
             continues_block ? std::min(block.start, span.start) : span.start,
             continues_block ? std::max(block.end, span.end) : span.end,
             span.y,
             span.height,
             0};
    block_count += !continues_block;
    result.push_back({span.index, "block_" + std::to_string(first_block + block_count - 1)});
  }
  return result;
}

}  // namespace midad
