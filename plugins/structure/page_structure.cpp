// The stage that assembles a page from its readings: table cells, typed regions and their order.
#include <format>
#include <map>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>
#include <ranges>
#include <set>

#include "lib/text/direction_counts.hpp"
#include "structure/amounts.hpp"
#include "structure/numeric_cells.hpp"
#include "structure/text_blocks.hpp"

namespace midad::structure {
namespace {

bool contains_point(const Path& polygon, const cv::Point2d& point) {
  if (polygon.empty() || !compute_bounds(polygon).contains(point)) return false;
  const Points points = to_points(polygon);
  return cv::pointPolygonTest(std::vector<cv::Point2f>(points.begin(), points.end()), point, false) >= 0;
}

class PageAssembler {
 public:
  /// `dropped_lines` are used only for the cells that `lines` leave empty.
  PageAssembler(std::vector<Line> lines, const std::vector<Line>& dropped_lines, Direction direction)
      : direction_(direction) {
    to_frame_ = estimate_text_rotation(lines);
    for (Line& line : lines) lines_.emplace_back().line = std::move(line);
    is_rtl_ = is_rtl(std::views::iota(size_t{0}, lines_.size()) | std::ranges::to<std::vector>());
    const Affine rotation = to_frame_;
    if (is_rtl_) to_frame_ = Affine{{-1, 0, 0, 0, 1, 0}}.after(rotation);
    for (const Line& line : dropped_lines) dropped_lines_.emplace_back().line = line;
    for (PlacedLine& placed : std::array<std::span<PlacedLine>, 2>{lines_, dropped_lines_} | std::views::join) {
      const Line& line = placed.line;
      if (line.baseline.size() < 2 || line.polygon.empty())
        throw Error("a reading has no baseline or polygon; put place_lines first");
      const Path baseline = transform_path(line.baseline, rotation);
      const Points polygon = to_points(line.polygon);
      const double length = std::hypot(baseline.back().x - baseline.front().x, baseline.back().y - baseline.front().y);
      placed.bounds = compute_bounds(transform_path(line.polygon, to_frame_));
      placed.height = std::max(
          cv::contourArea(std::vector<cv::Point2f>(polygon.begin(), polygon.end())) / std::max(length, 1.0), 1.0);
      placed.is_horizontal = is_horizontal(baseline);
      placed.baseline = interpolate_y(baseline, (baseline.front().x + baseline.back().x) / 2);
      placed.letter_count = static_cast<int>(std::ranges::count_if(code_points(line.text), is_letter));
    }
    free_lines_ = std::views::iota(size_t{0}, lines_.size()) | std::ranges::to<std::vector>();
  }

  /// Ignores a table in which text fills fewer than two rows or columns.
  void add_table(Region region, const Image& scan) {
    std::vector<Cell>& cells = region.table.cells;
    std::vector<std::vector<size_t>> cell_lines(cells.size());
    std::set<int> rows, columns;
    for (const size_t index : free_lines_) {
      const auto cell = find_cell(region, lines_[index]);
      if (!cell) continue;
      cell_lines[*cell].push_back(index);
      rows.insert(cells[*cell].row);
      columns.insert(cells[*cell].column);
    }
    if (rows.size() < 2 || columns.size() < 2) return;
    for (const PlacedLine& line : dropped_lines_) {
      const auto cell = find_cell(region, line);
      if (!cell || !cell_lines[*cell].empty()) continue;
      cell_lines[*cell].push_back(lines_.size());
      lines_.push_back(line);
    }
    // A stage after `find_tables` may have turned the lines of an upside-down page.
    const Path outline = transform_path(region.polygon, to_frame_);
    const bool is_upside_down = outline.front().y > outline.back().y;
    const bool is_mirrored = is_upside_down != is_rtl(cell_lines | std::views::join | std::ranges::to<std::vector>());
    for (Cell& cell : cells) {
      if (is_upside_down) cell.row = region.table.row_count - cell.row - cell.row_span;
      if (is_mirrored) cell.column = region.table.column_count - cell.column - cell.column_span;
    }
    std::map<int, std::vector<Line*>> body_lines_by_column;
    for (auto&& [cell, indices] : std::views::zip(cells, cell_lines)) {
      sort_cell_lines(indices);
      if (indices.size() == 1 && cell.column_span == 1 && cell.row > 0)
        body_lines_by_column[cell.column].push_back(&lines_[indices[0]].line);
    }
    for (const auto& column : body_lines_by_column | std::views::values) correct_numeric_column(column, scan);
    add_table_block(std::move(region), std::move(cell_lines));
  }

  void add_amount_rows() {
    for (const auto& run : find_amount_rows(lines_, free_lines_)) {
      if (run.size() == 1) {
        add_single_row(run.front());
        continue;
      }
      Region region;
      region.type = RegionType::table;
      region.table.column_count = 2;
      std::vector<std::vector<size_t>> cell_lines;
      for (const AmountRow& row : run) {
        for (const auto* indices : {&row.label, &row.amount}) {
          Cell& cell = region.table.cells.emplace_back();
          cell.row = region.table.row_count;
          cell.column = indices == &row.label ? 0 : 1;
          cell.polygon = make_outline(*indices);
          cell_lines.push_back(*indices);
        }
        ++region.table.row_count;
      }
      add_table_block(std::move(region), std::move(cell_lines));
    }
  }

  /// Groups the remaining lines. `scan_outline` is in the scan's coordinates.
  void add_text_blocks(const Path& scan_outline) {
    const auto is_same_run = [&](size_t a, size_t b) {
      return b == a + 1 && lines_[a].line.region == lines_[b].line.region;
    };
    const auto runs =
        free_lines_ | std::views::chunk_by(is_same_run) | std::ranges::to<std::vector<std::vector<size_t>>>();
    blocks_.append_range(group_text_blocks(lines_, runs, compute_bounds(transform_path(scan_outline, to_frame_))));
    std::ranges::sort(blocks_, {}, [](const Block& block) { return std::ranges::min(block.lines); });
  }

  /// Before the first block that lies below the picture's top and overlaps it horizontally, or else last.
  void add_picture(const Region& picture) {
    const cv::Rect2d bounds = compute_bounds(transform_path(picture.polygon, to_frame_));
    const auto next = std::ranges::find_if(blocks_, [&](const Block& block) {
      if (block.lines.empty()) return false;
      const cv::Rect2d other = unite_bounds(lines_, block.lines);
      return other.y > bounds.y && other.x < bounds.br().x && other.br().x > bounds.x;
    });
    blocks_.insert(next, {picture, {}});
  }

  void fill_page(Page& page) {
    page.set(&Page::lines, {}).set(&Page::regions, {});
    std::map<std::string, int> counts;
    for (auto& [region, indices] : blocks_) {
      const char* prefix = region.type == RegionType::table     ? "table"
                           : region.type == RegionType::picture ? "picture"
                                                                : "block";
      region.id = std::format("{}_{}", prefix, ++counts[prefix]);
      if (region.polygon.empty()) region.polygon = make_outline(indices);
      if (!indices.empty()) region.direction = is_rtl(indices) ? Direction::rtl : Direction::ltr;
      size_t line_number = page.lines.size();
      for (Cell& cell : region.table.cells) {
        for (std::string& id : cell.line_ids) id = std::format("line_{}", ++line_number);
      }
      for (const size_t index : indices) {
        Line& line = page.lines.emplace_back(lines_[index].line);
        line.id = std::format("line_{}", page.lines.size());
        line.region = region.id;
      }
      page.regions.push_back(std::move(region));
    }
  }

 private:
  std::optional<size_t> find_cell(const Region& region, const PlacedLine& line) const {
    const double y = line.is_horizontal ? line.baseline - 0.25 * line.height : line.bounds.y + line.bounds.height / 2;
    const Point centre = to_frame_.inverse()({line.bounds.x + line.bounds.width / 2, y});
    const auto contains_centre = [&](const auto& area) { return contains_point(area.polygon, {centre.x, centre.y}); };
    const auto& cells = region.table.cells;
    const auto cell = contains_centre(region) ? std::ranges::find_if(cells, contains_centre) : cells.end();
    return cell == cells.end() ? std::nullopt : std::optional(static_cast<size_t>(cell - cells.begin()));
  }

  /// Text without letters takes the page's direction.
  bool is_rtl(const std::vector<size_t>& indices) const {
    if (direction_ != Direction::automatic) return direction_ == Direction::rtl;
    DirectionCounts counts;
    for (const size_t index : indices) counts.add(code_points(lines_[index].line.text));
    return counts.ltr_letters + counts.rtl_letters + counts.arabic_digits == 0 ? is_rtl_ : counts.is_mostly_rtl();
  }

  Path make_outline(const std::vector<size_t>& indices) const {
    const cv::Rect2d bounds = unite_bounds(lines_, indices);
    Path outline =
        transform_path(make_rectangle(bounds.x, bounds.y, bounds.br().x, bounds.br().y), to_frame_.inverse());
    if (is_rtl_) outline = {outline[1], outline[0], outline[3], outline[2]};
    return outline;
  }

  void sort_cell_lines(std::vector<size_t>& indices) const {
    std::ranges::stable_sort(indices, {}, [&](size_t index) { return lines_[index].baseline; });
    const auto is_same_row = [&](size_t a, size_t b) {
      return lines_[b].baseline - lines_[a].baseline < 0.5 * lines_[a].height;
    };
    const auto rows = indices | std::views::chunk_by(is_same_row) | std::ranges::to<std::vector>();
    for (const auto& row : rows) std::ranges::sort(row, {}, [&](size_t index) { return lines_[index].get_start(); });
  }

  void take_lines(const std::vector<size_t>& indices) {
    std::erase_if(free_lines_,
                  [taken = std::set(indices.begin(), indices.end())](size_t index) { return taken.contains(index); });
  }

  /// `cell_lines` has the lines of each of the table's cells. `fill_page` sets the cells' line ids.
  void add_table_block(Region region, std::vector<std::vector<size_t>> cell_lines) {
    std::vector<Cell> cells = std::exchange(region.table.cells, {});
    auto order = std::views::iota(size_t{0}, cells.size()) | std::ranges::to<std::vector>();
    std::ranges::sort(order, {}, [&](size_t i) { return std::pair(cells[i].row, cells[i].column); });
    Block block{std::move(region), {}};
    for (const size_t i : order) {
      Cell& cell = block.region.table.cells.emplace_back(std::move(cells[i]));
      cell.line_ids.resize(cell_lines[i].size());
      for (const size_t index : cell_lines[i]) cell.text += (cell.text.empty() ? "" : " ") + lines_[index].line.text;
      block.lines.append_range(cell_lines[i]);
    }
    take_lines(block.lines);
    blocks_.push_back(std::move(block));
  }

  void add_single_row(const AmountRow& row) {
    Block block{{}, row.label};
    block.region.type = RegionType::paragraph;
    block.lines.append_range(row.amount);
    take_lines(block.lines);
    blocks_.push_back(std::move(block));
  }

  Direction direction_;
  bool is_rtl_ = false;
  Affine to_frame_;
  std::vector<PlacedLine> lines_, dropped_lines_;
  std::vector<size_t> free_lines_;  ///< Those in no block yet, in ascending order.
  std::vector<Block> blocks_;
};

/// The readings with a digit that are in `unfiltered` but not in `lines`. A noise filter cannot tell them from cells.
std::vector<Line> find_dropped_numbers(const std::vector<Line>& lines, const std::vector<Reading>& unfiltered) {
  const auto get_key = [](const Line& line) {
    return line.baseline.empty() ? std::pair(0.0, 0.0) : std::pair(line.baseline[0].x, line.baseline[0].y);
  };
  const auto keys = lines | std::views::transform(get_key) | std::ranges::to<std::set>();
  std::vector<Line> dropped;
  for (const Reading& reading : unfiltered) {
    const bool has_digit = std::ranges::any_of(
        code_points(reading.text), [](char32_t point) { return u_isdigit(static_cast<UChar32>(point)) != 0; });
    if (has_digit && !keys.contains(get_key(Line(reading.place)))) dropped.push_back(to_line(reading));
  }
  return dropped;
}

struct PageStructure {
  static constexpr auto name = "page_structure";
  static constexpr auto summary =
      "Assembles table cells and typed regions. It takes the scan, the result of `find_tables`, the placed readings in "
      "order, and those readings before `drop_noise`.";
  Direction direction = Direction::automatic;

  void declare(Params& p) {
    p.add("direction", direction, "The direction of a table's columns. `auto` takes it from the table's text.",
          {"ltr", "rtl", "auto"});
  }

  Page operator()(const Image& scan, Page page, const std::vector<Reading>& readings,
                  const std::vector<Reading>& unfiltered) const {
    const auto lines = readings | std::views::transform(to_line) | std::ranges::to<std::vector>();
    PageAssembler assembler(lines, find_dropped_numbers(lines, unfiltered), direction);
    for (const Region& region : page.regions) {
      if (region.type == RegionType::table) assembler.add_table(region, scan);
    }
    assembler.add_amount_rows();
    assembler.add_text_blocks(transform_path(make_rectangle(0, 0, scan.width(), scan.height()), scan.to_page()));
    for (const Region& region : page.regions) {
      if (region.type == RegionType::picture) assembler.add_picture(region);
    }
    assembler.fill_page(page);
    return page;
  }
};

}  // namespace

MIDAD_PLUGIN(PageStructure)

}  // namespace midad::structure
