#include "lib/geometry/initials.hpp"

#include <midad/opencv.hpp>

#include "lib/geometry/ink.hpp"
#include "lib/geometry/strip.hpp"
#include "lib/geometry/tracing.hpp"

namespace midad {
namespace {

/// The long lines that start at or in `box`, from top to bottom. Empty unless they are aligned as for a drop capital.
std::vector<Line*> find_indented_lines(std::vector<Line>& lines, const Box& box, double line_height) {
  std::vector<Line*> indented_lines;
  const auto get_y = [&](const Line* line) { return interpolate_y(line->baseline, box.right + 2 * line_height); };
  for (Line& line : lines) {
    const double left = line.baseline.front().x;
    if (line.baseline.back().x < box.right + 4 * line_height || left > box.right + 1.5 * line_height) continue;
    if (get_y(&line) < box.top || get_y(&line) > box.bottom + 0.4 * line_height) continue;
    if (left < box.left - line_height) return {};
    indented_lines.push_back(&line);
  }
  std::ranges::sort(indented_lines, {}, get_y);
  if (indented_lines.size() < 2 || std::abs(get_y(indented_lines.back()) - box.bottom) > 0.3 * line_height ||
      std::abs(get_y(indented_lines.front()) - 0.6 * line_height - box.top) > 0.4 * line_height)
    return {};
  return indented_lines;
}

}  // namespace

void separate_drop_capitals(std::vector<Line>& lines, const cv::Mat1b& ink_mask) {
  // The detector has not rated the letter, so the recogniser's confidence decides whether it is kept.
  constexpr double initial_strength = 0.65;
  if (lines.size() < 2) return;
  const double line_height = compute_median_height(lines);
  for (const auto& [box, area] : Components(extract_runs(from_mat<Binary>(ink_mask & 1))).items) {
    const double height = box.height(), width = box.width();
    if (height < 1.5 * line_height || height > 8 * line_height || width < 0.25 * height || width > 1.7 * height ||
        area < 0.15 * width * height)
      continue;
    const std::vector<Line*> indented_lines = find_indented_lines(lines, box, line_height);
    if (indented_lines.empty()) continue;
    for (Line* line : indented_lines) {
      const Point start{box.right + 1.0, interpolate_y(line->baseline, box.right + line_height)};
      std::erase_if(line->baseline, [&](const Point& point) { return point.x <= start.x; });
      line->baseline.insert(line->baseline.begin(), start);
    }
    std::erase_if(lines, [&](const Line& line) {
      const auto is_inside = [&](const Point& point) {
        return point.x > box.left - height && point.x < box.right + line_height && point.y > box.top &&
               point.y < box.bottom + 0.4 * line_height;
      };
      return std::ranges::all_of(line.baseline, is_inside);
    });
    Line& initial = lines.emplace_back();
    initial.baseline = {{box.left - 2.0, 1.0 * box.bottom}, {box.right + 1.0, 1.0 * box.bottom}};
    initial.above = 1.1 * height;
    initial.below = 0.1 * height;
    initial.confidence = initial_strength;
  }
}

}  // namespace midad
