// The stages that find tables before recognition, so that each cell is read on its own.
#include <format>
#include <map>
#include <midad/plugin.hpp>
#include <ranges>
#include <set>

#include "structure/area_refinement.hpp"
#include "structure/grid.hpp"
#include "structure/pictures.hpp"

namespace midad::structure {
namespace {

/// Makes lines from segments, in the text frame.
class LineBuilder {
 public:
  LineBuilder(const RectifiedPage& page, const SegmentedPage& segmented) : page_(page), rules_(segmented.rules) {
    std::vector<double> ascents;
    ascents.reserve(page.lines.size());
    for (const Line& line : page.lines) ascents.push_back(line.above / std::max(line.above + line.below, 1.0));
    default_line_.above = compute_median(ascents) * page.line_height;
    default_line_.below = page.line_height - default_line_.above;
  }

  /// The line excludes the rules around it.
  Line build_line(const LineSegments& source) const {
    const std::vector<Segment>& segments = source.segments;
    const auto detected = std::ranges::find_if(segments, [](const Segment& s) { return s.line_index.has_value(); });
    Line line = detected == segments.end() ? default_line_ : page_.lines[detected->line_index.value()];
    line.above = std::min(line.above, source.max_above);
    line.below = std::min(line.below, source.max_below);
    const double height = std::min(line.above + line.below, 1.2 * page_.line_height),
                 y = segments.front().baseline - 0.25 * height;
    double left = segments.front().left - 0.3 * height, right = segments.back().right + 0.3 * height;
    for (const Rule& rule : rules_.vertical) {
      const double x = rule.get_offset(y), radius = rule.thickness / 2 + 1;
      if (rule.spans(y) && x <= segments.front().left)
        left = std::max(left, std::min(x + radius, segments.front().left));
      if (rule.spans(y) && x >= segments.back().right)
        right = std::min(right, std::max(x - radius, segments.back().right));
    }
    right = std::max(right, left + 3);
    line.erase(&Line::id).erase(&Line::polygon).baseline.clear();
    const int step_count = std::max(1, cvRound((right - left) / (2 * height)));
    for (int i = 0; i <= step_count; ++i) {
      const double x = std::lerp(left, right, static_cast<double>(i) / step_count);
      const Segment& nearest =
          *std::ranges::min_element(segments, {}, [x](const Segment& s) { return std::max(s.left - x, x - s.right); });
      line.baseline.push_back(
          {x, nearest.line_index ? interpolate_y(page_.lines[*nearest.line_index].baseline, x) : nearest.baseline});
    }
    const double centre = (left + right) / 2, baseline = interpolate_y(line.baseline, centre);
    for (const Rule& rule : rules_.horizontal) {
      if (!rule.is_visible(centre, 0)) continue;
      const double depth = rule.get_offset(centre) - baseline, radius = rule.thickness / 2 + 1;
      if (depth < -0.55 * height - radius) line.above = std::min(line.above, -depth - radius);
      if (depth > 0.15 * height + radius) line.below = std::min(line.below, depth - radius);
    }
    return line;
  }

 private:
  const RectifiedPage& page_;
  const Rules& rules_;
  Line default_line_;
};

/// The segments outside tables of each line that a table or a ruled gutter divides, by line and then by part.
std::map<std::pair<size_t, ptrdiff_t>, std::vector<Segment>> collect_remainders(const SegmentedPage& page,
                                                                                const ColumnLayout& layout,
                                                                                std::vector<bool>& is_replaced) {
  std::set<std::pair<double, double>> table_segments;
  for (const TableArea& table : layout.tables) {
    for (const TextRow& row : table.rows) {
      for (const Segment& segment : row.segments) table_segments.emplace(segment.left, segment.baseline);
    }
  }
  std::map<std::pair<size_t, ptrdiff_t>, std::vector<Segment>> parts;
  for (size_t index = 0; index < page.rows.size(); ++index) {
    for (const Segment& segment : page.rows[index].segments) {
      const bool is_in_table = table_segments.contains({segment.left, segment.baseline});
      for (const size_t line : segment.merged_line_indices) is_replaced[line] = is_replaced[line] || is_in_table;
      if (!segment.line_index) continue;
      const size_t line_index = segment.line_index.value();
      if (is_in_table) {
        is_replaced[line_index] = true;
        continue;
      }
      const auto part = std::ranges::count_if(layout.gutters, [&](const Separator& gutter) {
        return gutter.rule && gutter.support >= 3 && index >= gutter.first_row && index <= gutter.last_row &&
               gutter.get_x(segment.baseline) < segment.get_centre();
      });
      parts[{line_index, part}].push_back(segment);
    }
  }
  for (const auto& [first, second] : parts | std::views::keys | std::views::pairwise) {
    if (first.first == second.first) is_replaced[first.first] = true;
  }
  std::erase_if(parts, [&](const auto& part) { return !is_replaced[part.first.first]; });
  for (auto& segments : parts | std::views::values) std::ranges::sort(segments, {}, &Segment::left);
  return parts;
}

struct FindTables {
  static constexpr auto name = "find_tables";
  static constexpr auto summary =
      "Finds a page's tables and pictures, and divides its lines at cells and at the rules between columns.";

  Page operator()(const Image& image, const std::vector<Line>& lines) const {
    const RectifiedPage rectified(image, lines);
    Page page;
    std::vector<cv::Rect2d> picture_bounds;
    for (Path& outline : find_pictures(rectified, lines)) {
      // The light parts of a drawing extend beyond the outline that was found.
      const cv::Point2d margin(rectified.line_height, rectified.line_height);
      const cv::Rect2d bounds = compute_bounds(transform_path(outline, rectified.to_scan.inverse()));
      picture_bounds.emplace_back(bounds.tl() - margin, bounds.br() + margin);
      Region& picture = page.regions.emplace_back();
      picture.id = std::format("picture_{}", page.regions.size());
      picture.type = RegionType::picture;
      picture.polygon = std::move(outline);
    }
    if (lines.size() < 2 || rectified.darkness.empty()) return page.set(&Page::lines, lines);

    const SegmentedPage segmented(rectified, picture_bounds);
    ColumnLayout layout = find_columns(segmented);
    for (TableArea& area : layout.tables) trim_rows(area, segmented.line_height);
    const LineBuilder builder(rectified, segmented);
    std::vector<bool> is_replaced(lines.size());
    const auto remainders = collect_remainders(segmented, layout, is_replaced);
    for (size_t i = 0; i < lines.size(); ++i) {
      if (!is_replaced[i]) page.lines.push_back(lines[i]);
    }
    const auto add_line = [&](const LineSegments& source) {
      page.lines.push_back(transform_line(builder.build_line(source), rectified.to_scan));
    };
    for (const auto& segments : remainders | std::views::values) add_line({segments});
    for (TableArea& area : layout.tables) {
      split_fused_columns(area, segmented.line_height);
      TableGrid grid = build_grid(area, segmented);
      std::ranges::for_each(grid.lines, add_line);
      Region& region = page.regions.emplace_back(std::move(grid.region));
      region.id = std::format("table_{}", page.regions.size() - picture_bounds.size());
      region.polygon = transform_path(region.polygon, rectified.to_scan);
      for (Cell& cell : region.table.cells) cell.polygon = transform_path(cell.polygon, rectified.to_scan);
    }
    check_line_count(page.lines.size());
    return page;
  }
};

}  // namespace

MIDAD_PLUGIN(FindTables)

}  // namespace midad::structure
