#include "structure/grid.hpp"

#include <ranges>

namespace midad::structure {
namespace {

/// The segments of one text row that lie in one cell.
struct CellLine {
  int first_column, last_column;
  std::vector<Segment> segments;
};

class GridBuilder {
 public:
  GridBuilder(const TableArea& area, const SegmentedPage& page)
      : area_(area),
        page_(page),
        height_(page.line_height),
        column_count_(static_cast<int>(area.separators.size()) + 1) {
    for (const TextRow& row : area.rows) {
      cell_lines_.push_back(divide_row(row));
      left_ = std::min(left_, row.segments.front().left - 0.4 * height_);
      right_ = std::max(right_, row.segments.back().right + 0.4 * height_);
    }
    for (size_t row = 0; row <= area.rows.size(); ++row) rules_above_.push_back(find_rules_above(row));
    group_rows();
    for (const auto* rules : {&rules_above_.front(), &rules_above_.back()}) {
      constexpr double max_padding = 6;
      for (const Rule* rule : *rules) {
        if (rule->get_start() > left_ - max_padding * height_) left_ = std::min(left_, rule->get_start());
        if (rule->get_end() < right_ + max_padding * height_) right_ = std::max(right_, rule->get_end());
      }
    }
  }

  TableGrid build() {
    const int row_count = static_cast<int>(row_starts_.size()) - 1;
    TableGrid grid;
    std::vector<Cell>& cells = grid.region.table.cells;
    std::vector<std::optional<size_t>> cell_above(static_cast<size_t>(column_count_));
    std::vector<bool> is_filled;
    for (int row = 0; row < row_count; ++row) {
      for (const auto& [cell, has_text] : make_row_cells(row)) {
        std::optional<size_t>& above = cell_above[static_cast<size_t>(cell.column)];
        if (above && can_span_rows(cells[*above], cell) && (!has_text || !is_filled[*above])) {
          ++cells[*above].row_span;
          is_filled[*above] = has_text || is_filled[*above];
        } else {
          above = cells.size();
          cells.push_back(cell);
          is_filled.push_back(has_text);
        }
      }
    }
    Path corners;
    for (Cell& cell : cells) corners.append_range(cell.polygon = make_polygon(cell));
    const cv::Rect2d bounds = compute_bounds(corners);
    grid.region.type = RegionType::table;
    grid.region.polygon = make_rectangle(bounds.x, bounds.y, bounds.br().x, bounds.br().y);
    grid.region.table.row_count = row_count;
    grid.region.table.column_count = column_count_;
    for (size_t row = 0; row < cell_lines_.size(); ++row) {
      for (const CellLine& line : cell_lines_[row]) grid.lines.push_back(limit_heights(line.segments, row));
    }
    return grid;
  }

 private:
  int find_column(double x, double y) const {
    return static_cast<int>(
        std::ranges::count_if(area_.separators, [&](const Separator& s) { return s.get_x(y) < x; }));
  }
  /// The x of the left edge of `column`.
  double get_edge(int column, double y) const {
    return column == 0               ? left_
           : column == column_count_ ? right_
                                     : area_.separators[static_cast<size_t>(column - 1)].get_x(y);
  }

  /// Whether only a word space lies between `line` and `segment`, where the rule between their columns is absent.
  bool continues_line(const CellLine& line, const Segment& segment) const {
    const Rule* const rule = area_.separators[static_cast<size_t>(line.last_column)].rule;
    return rule && segment.left - line.segments.back().right < 0.7 * height_ &&
           page_.rules.is_interrupted(*rule, page_.get_text_middle(segment.baseline), height_);
  }

  std::vector<CellLine> divide_row(const TextRow& row) const {
    std::vector<CellLine> lines;
    for (const Segment& segment : row.segments) {
      // Text that overhangs its cell slightly does not span.
      const double y = page_.get_text_middle(segment.baseline),
                   overhang = std::min(0.6 * height_, (segment.right - segment.left) / 2);
      const int first = find_column(segment.left + overhang, y), last = find_column(segment.right - overhang, y);
      if (lines.empty() || (lines.back().last_column < first && !continues_line(lines.back(), segment)))
        lines.push_back({first, last, {}});
      lines.back().last_column = last;
      lines.back().segments.push_back(segment);
    }
    return lines;
  }

  /// Keeps the text of the adjacent rows out of the line's image, unless those are only offset by part of a line.
  LineSegments limit_heights(const std::vector<Segment>& segments, size_t row) const {
    LineSegments line{segments};
    const double x = segments.front().get_centre(), y = segments.front().baseline;
    const double upper_distance = row > 0 ? y - area_.rows[row - 1].get_baseline(x) : 0;
    const double lower_distance = row + 1 < area_.rows.size() ? area_.rows[row + 1].get_baseline(x) - y : 0;
    if (upper_distance > 0.65 * height_) line.max_above = upper_distance - 0.08 * height_;
    if (lower_distance > 0.65 * height_) line.max_below = std::max(lower_distance - 0.65 * height_, 0.15 * height_);
    return line;
  }

  /// The horizontal rules between text row `index` and the previous one, or just outside the table. No underlines.
  std::vector<const Rule*> find_rules_above(size_t index) const {
    std::vector<const Rule*> rules;
    for (const Rule& rule : page_.rules.horizontal) {
      const double start = std::max(rule.get_start(), left_), end = std::min(rule.get_end(), right_);
      const double x = (start + end) / 2, y = rule.get_offset(x);
      const double upper =
          index > 0 ? area_.rows[index - 1].get_baseline(x) : area_.rows[0].get_baseline(x) - 2 * height_;
      const double lower = index < area_.rows.size() ? area_.rows[index].get_baseline(x) : upper + 1.5 * height_;
      if (end - start < height_ || y <= upper - 0.15 * height_ || y > lower - 0.15 * height_) continue;
      const bool ends_at_rule = std::ranges::any_of(area_.separators, [&](const Separator& s) {
        return s.rule && std::min(std::abs(s.get_x(y) - start), std::abs(s.get_x(y) - end)) < 0.3 * height_;
      });
      if (ends_at_rule || end - start > 0.5 * (right_ - left_)) rules.push_back(&rule);
    }
    return rules;
  }

  bool is_full(size_t text_row) const {
    return cell_lines_[text_row].front().first_column == 0 &&
           4 * std::ssize(cell_lines_[text_row]) >= 3 * column_count_;
  }

  /// Without rules between rows, a wrapped cell's next line has no first column and is near the previous one.
  bool is_wrapped(size_t text_row, double row_pitch) const {
    const auto& lines = cell_lines_[text_row];
    const Segment& middle = lines[lines.size() / 2].segments.front();
    const double distance = middle.baseline - area_.rows[text_row - 1].get_baseline(middle.get_centre());
    if (is_full(text_row) && is_full(text_row - 1)) return false;
    return distance < 0.7 * std::min(height_, row_pitch) ||
           (2 * std::ssize(lines) <= column_count_ && lines.front().first_column > 0 && distance < 0.85 * row_pitch);
  }

  void group_rows() {
    const size_t count = area_.rows.size();
    std::vector<size_t> band_starts{0};
    std::vector<double> distances, band_sizes;
    for (size_t row = 1; row <= count; ++row) {
      if (row < count) distances.push_back(area_.rows[row].baseline - area_.rows[row - 1].baseline);
      if (row < count && rules_above_[row].empty()) continue;
      band_sizes.push_back(static_cast<double>(row - band_starts.back()));
      band_starts.push_back(row);
    }
    const bool has_vertical_rules = std::ranges::any_of(area_.separators, &Separator::rule);
    has_row_rules_ = band_sizes.size() >= 3 && std::ranges::max(band_sizes) <= 8 && compute_median(band_sizes) <= 4;
    const double row_pitch = compute_quantile(distances, 0.7);
    for (const auto& [start, end] : band_starts | std::views::pairwise) {
      const auto full_count =
          std::ranges::count_if(std::views::iota(start, end), [&](size_t row) { return is_full(row); });
      const bool is_header =
          end <= 6 && 2 * end < count && has_vertical_rules && (full_count <= 1 || (start == 0 && end <= 3));
      const bool is_one_row = (has_row_rules_ && full_count <= 1) || is_header;
      for (size_t row = start; row < end; ++row) {
        if (row == start || !(is_one_row || is_wrapped(row, row_pitch))) row_starts_.push_back(row);
      }
    }
    row_starts_.push_back(count);
  }

  /// Each cell of a row, and whether it has text.
  std::vector<std::pair<Cell, bool>> make_row_cells(int row) const {
    const size_t start = row_starts_[static_cast<size_t>(row)], end = row_starts_[static_cast<size_t>(row) + 1];
    std::vector<bool> has_text(static_cast<size_t>(column_count_)), is_joined = has_text;
    for (const CellLine& line : std::span(cell_lines_).subspan(start, end - start) | std::views::join) {
      for (int column = line.first_column; column <= line.last_column; ++column) {
        has_text[static_cast<size_t>(column)] = true;
        if (column > line.first_column) is_joined[static_cast<size_t>(column)] = true;
      }
    }
    std::vector<std::pair<Cell, bool>> cells;
    for (size_t column = 0; column < has_text.size(); ++column) {
      const Rule* const rule = column > 0 ? area_.separators[column - 1].rule : nullptr;
      const double y = page_.get_text_middle((area_.rows[start].baseline + area_.rows[end - 1].baseline) / 2);
      const bool lacks_rule = rule && has_row_rules_ && page_.rules.is_interrupted(*rule, y, height_);
      if (is_joined[column] || (lacks_rule && !(has_text[column] && cells.back().second))) {
        ++cells.back().first.column_span;
        cells.back().second |= has_text[column];
      } else {
        Cell cell;
        cell.row = row;
        cell.column = static_cast<int>(column);
        cells.emplace_back(cell, has_text[column]);
      }
    }
    return cells;
  }

  /// Whether the rule between the rows is interrupted at these two cells.
  bool can_span_rows(const Cell& upper, const Cell& lower) const {
    const size_t text_row = row_starts_[static_cast<size_t>(lower.row)];
    const double y = area_.rows[text_row].baseline;
    const double x = (get_edge(lower.column, y) + get_edge(lower.column + lower.column_span, y)) / 2;
    const auto& rules = rules_above_[text_row];
    return upper.row + upper.row_span == lower.row && upper.column_span == lower.column_span && !rules.empty() &&
           std::ranges::none_of(rules, [&](const Rule* rule) { return rule->is_visible(x, 0.2 * height_); });
  }

  /// The y of the top edge of `row`.
  double get_top(int row, double x) const {
    const size_t index = row_starts_[static_cast<size_t>(row)];
    for (const Rule* rule : rules_above_[index]) {
      if (rule->spans(x)) return rule->get_offset(x);
    }
    if (index == 0) return area_.rows.front().get_baseline(x) - 0.9 * height_;
    const double upper = area_.rows[index - 1].get_baseline(x);
    if (index == area_.rows.size()) return upper + 0.4 * height_;
    return page_.get_text_middle((upper + area_.rows[index].get_baseline(x)) / 2);
  }

  Path make_polygon(const Cell& cell) const {
    const double y = area_.rows[row_starts_[static_cast<size_t>(cell.row)]].baseline;
    const int end_column = cell.column + cell.column_span;
    const double x = (get_edge(cell.column, y) + get_edge(end_column, y)) / 2;
    const double top = get_top(cell.row, x), bottom = get_top(cell.row + cell.row_span, x);
    return {{get_edge(cell.column, top), top},
            {get_edge(end_column, top), top},
            {get_edge(end_column, bottom), bottom},
            {get_edge(cell.column, bottom), bottom}};
  }

  const TableArea& area_;
  const SegmentedPage& page_;
  double height_, left_ = HUGE_VAL, right_ = -HUGE_VAL;
  int column_count_;
  bool has_row_rules_ = false;
  std::vector<std::vector<CellLine>> cell_lines_;      ///< By text row.
  std::vector<std::vector<const Rule*>> rules_above_;  ///< By text row, and for the table's bottom.
  std::vector<size_t> row_starts_;                     ///< The first text row of each row, and the text row count.
};

}  // namespace

TableGrid build_grid(const TableArea& area, const SegmentedPage& page) { return GridBuilder(area, page).build(); }

}  // namespace midad::structure
