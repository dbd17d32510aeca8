#include "lib/geometry/crop.hpp"

#include <midad/opencv.hpp>
#include <numeric>

#include "lib/geometry/ink.hpp"
#include "lib/geometry/scale.hpp"
#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

/// True if a band of half the text height contains most of the ink, which excludes two lines.
bool has_dominant_band(const std::vector<double>& rows, int top, int bottom) {
  const int band_height = (bottom - top + 1) / 2;
  double max_sum = 0;
  for (auto row = rows.begin() + top; row + band_height <= rows.begin() + bottom; ++row)
    max_sum = std::max(max_sum, std::accumulate(row, row + band_height, 0.0));
  return max_sum > 0.64 * std::accumulate(rows.begin() + top, rows.begin() + bottom, 0.0);
}

}  // namespace

std::optional<Line> detect_single_line(const Image& scan) {
  if (scan.width() < 0.8 * scan.height()) return {};
  const InkMap map(scan, scan.height() / 4.0);
  const int height = map.levels.rows;
  const Runs runs = extract_runs(from_mat<Binary>((map.levels > InkMap::paper_level + 0.35 * InkMap::ink_range) & 1));
  const Components components(runs);
  std::vector<double> row_ink(static_cast<size_t>(height)), crossing_area = row_ink;
  for (const auto& run : runs) row_ink[static_cast<size_t>(run.y)] += run.length();
  for (const auto& [box, area] : components.items) {
    for (int y = box.top; y < box.bottom; ++y) crossing_area[static_cast<size_t>(y)] += area;
  }
  const auto peak = std::ranges::max_element(crossing_area);
  if (*peak <= 0.65 * std::accumulate(row_ink.begin(), row_ink.end(), 0.0)) return {};
  const auto row = static_cast<int>(peak - crossing_area.begin());
  const auto crosses_peak = [&](const Box& box) { return box.top <= row && row < box.bottom; };

  int top = row, bottom = row, letter_count = 0, mark_count = 0;
  double mean_height = 0;
  for (const auto& [box, area] : components.items) {
    ++(crosses_peak(box) ? letter_count : mark_count);
    if (!crosses_peak(box)) continue;
    top = std::min(top, box.top);
    bottom = std::max(bottom, box.bottom);
    mean_height += area * box.height() / *peak;
  }
  // Components that touch the image border belong to neighbouring lines.
  const bool has_other_letters = std::ranges::any_of(components.items, [&](const auto& component) {
    const Box& box = component.box;
    const bool is_in_row = box.bottom > top + 0.15 * mean_height && box.top < bottom - 0.15 * mean_height;
    return !is_in_row && box.top > 1 && box.bottom < height - 1 && box.height() > 0.5 * mean_height;
  });
  if (has_other_letters || 5 * mean_height < height || mark_count > 10 + 4 * letter_count ||
      !has_dominant_band(row_ink, top, bottom))
    return {};

  Line line;
  line.above = std::round(std::lerp(top, bottom, 0.7) * scan.height() / height);
  line.below = scan.height() - line.above;
  line.baseline = {{0, line.above}, {1.0 * scan.width(), line.above}};
  return transform_line(line, scan.to_page());
}

}  // namespace midad
