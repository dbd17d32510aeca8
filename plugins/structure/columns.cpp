#include "structure/columns.hpp"

#include <ranges>
#include <set>

namespace midad::structure {
namespace {

// In line heights.
constexpr double min_prose_length = 7, max_row_distance = 4.5;

/// The index of the first segment of `row` whose centre is right of `x`.
size_t find_segment_after(const TextRow& row, double x) {
  return static_cast<size_t>(std::ranges::upper_bound(row.segments, x, {}, &Segment::get_centre) -
                             row.segments.begin());
}

/// Spaces between words also align by chance, so a narrower channel needs more rows.
int get_min_support(double width) { return width >= 1.3 ? 3 : width >= 0.8 ? 4 : 8; }

class ColumnFinder {
 public:
  explicit ColumnFinder(const SegmentedPage& page) : page_(page), rows_(page.rows), height_(page.line_height) {}

  ColumnLayout find_layout() {
    for (const Rule& rule : page_.rules.vertical) add_rule(rule);
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (size_t index = 1; index < rows_[row].segments.size(); ++index) {
        if (!rule_gaps_.contains({row, index}) && !visited_gaps_.contains({row, index})) add_channel(row, index);
      }
    }
    ColumnLayout layout;
    for (Separator& separator : separators_) separator.is_gutter = is_gutter(separator);
    std::ranges::copy_if(separators_, std::back_inserter(gutters_), &Separator::is_gutter);
    std::erase_if(separators_, [](const Separator& separator) { return separator.is_gutter; });
    for (const Group& group : group_separators()) {
      if (TableArea area = make_area(group); is_table(area)) layout.tables.push_back(std::move(area));
    }
    layout.gutters = gutters_;
    return layout;
  }

 private:
  /// A row, and the index of the segment right of the gap.
  using Gap = std::pair<size_t, size_t>;

  struct Group {
    std::vector<Separator> separators;
    size_t first_row, last_row;
  };

  double get_x(const Separator& separator, const TextRow& row) const {
    return separator.get_x(page_.get_text_middle(row.baseline));
  }

  /// The index of the segment right of `separator`, if it passes between two segments of `row`.
  std::optional<size_t> find_gap(const Separator& separator, const TextRow& row) const {
    const double x = get_x(separator, row);
    const size_t index = find_segment_after(row, x);
    if (index == 0 || index == row.segments.size() || row.segments[index - 1].right > x || row.segments[index].left < x)
      return std::nullopt;
    return index;
  }

  std::vector<Gap> list_gaps(const Separator& separator) const {
    std::vector<Gap> gaps;
    for (size_t row = separator.first_row; row <= separator.last_row; ++row) {
      if (const auto index = find_gap(separator, rows_[row])) gaps.emplace_back(row, *index);
    }
    return gaps;
  }

  void add_rule(const Rule& rule) {
    Separator separator{&rule};
    separator.left = separator.right = rule.get_offset((rule.get_start() + rule.get_end()) / 2);
    separator.first_row = rows_.size();
    for (size_t row = 0; row < rows_.size(); ++row) {
      if (!rule.spans(page_.get_text_middle(rows_[row].get_baseline(separator.left)))) continue;
      separator.first_row = std::min(separator.first_row, row);
      separator.last_row = row;
    }
    if (separator.first_row >= separator.last_row) return;
    const std::vector<Gap> gaps = list_gaps(separator);
    separator.support = static_cast<int>(gaps.size());
    // The strokes of two handwritten lines may join into what looks like a short rule.
    if (gaps.empty() || (gaps.size() < 3 && count_crossing_rules(separator) == 0)) return;
    rule_gaps_.insert_range(gaps);
    separators_.push_back(separator);
  }

  /// Narrows `channel` to its widest part that `row` leaves free. False if that is too narrow.
  bool narrow_channel(Separator& channel, const TextRow& row) const {
    double best_left = 0, best_right = 0, free_start = channel.left;
    const auto consider_range = [&](double free_end) {
      if (free_end - free_start > best_right - best_left)
        std::tie(best_left, best_right) = std::pair(free_start, free_end);
    };
    for (auto segment = std::ranges::upper_bound(row.segments, channel.left, {}, &Segment::right);
         segment != row.segments.end() && segment->left < channel.right; ++segment) {
      consider_range(segment->left);
      free_start = segment->right;
    }
    consider_range(channel.right);
    // The columns of a long table drift, since the page's skew is never known exactly.
    const double min_width = (channel.support >= 8 ? 0.3 : 0.8) * min_gap_width * height_;
    if (best_right - best_left < min_width) return false;
    channel.left = best_left;
    channel.right = best_right;
    return true;
  }

  double measure_gap(const Gap& gap) const {
    return rows_[gap.first].segments[gap.second].left - rows_[gap.first].segments[gap.second - 1].right;
  }

  /// Whether a gap is a space in the text around a table, which lies on one of its wider channels by chance.
  bool is_word_space(double width, double typical_width) const {
    return width < std::min(0.85 * height_, 0.5 * typical_width);
  }

  void add_channel(size_t seed_row, size_t seed_index) {
    const auto& segments = rows_[seed_row].segments;
    Separator channel{nullptr, segments[seed_index - 1].right, segments[seed_index].left, seed_row, seed_row, 1};
    const double seed_width = channel.right - channel.left;
    double width_sum = seed_width;
    for (const bool is_downward : {true, false}) {
      size_t& end_row = is_downward ? channel.last_row : channel.first_row;
      Separator extended = channel;
      // The index wraps around above the first row.
      for (size_t row = seed_row; (row = is_downward ? row + 1 : row - 1) < rows_.size();) {
        if (std::abs(rows_[row].baseline - rows_[end_row].baseline) > max_row_distance * height_ ||
            !narrow_channel(extended, rows_[row]))
          break;
        const auto index = find_gap(extended, rows_[row]);
        if (!index) continue;
        if (rule_gaps_.contains({row, *index})) break;
        if (is_word_space(measure_gap({row, *index}), width_sum / channel.support)) break;
        width_sum += measure_gap({row, *index});
        end_row = row;
        channel.left = extended.left;
        channel.right = extended.right;
        extended.support = ++channel.support;
      }
    }
    const std::vector<Gap> gaps = list_gaps(channel);
    std::vector<double> widths;
    widths.reserve(gaps.size());
    for (const Gap& gap : gaps) widths.push_back(measure_gap(gap));
    if (is_word_space(seed_width, compute_median(widths))) return;
    const double width = std::min(compute_quantile(widths, 0.25), 2 * (channel.right - channel.left)) / height_;
    if (channel.support < get_min_support(width)) return;
    // A gap may hold several channels, around an empty cell. Each has gaps of its own.
    for (const Gap& gap : gaps) {
      if (measure_gap(gap) < channel.right - channel.left + height_) visited_gaps_.insert(gap);
    }
    const auto is_duplicate = [&](const Separator& other) {
      return other.left <= channel.right && other.right >= channel.left && other.first_row <= channel.first_row &&
             other.last_row >= channel.last_row;
    };
    if (std::ranges::any_of(separators_, is_duplicate)) return;
    channel_gaps_.insert_range(gaps);
    separators_.push_back(channel);
  }

  /// The length of the text on one side of `gap`, up to the next separator.
  double measure_phrase(const Gap& gap, bool is_right) const {
    const auto& segments = rows_[gap.first].segments;
    const auto is_joined = [&](size_t index) {
      return index > 0 && index < segments.size() && measure_gap({gap.first, index}) < 2 * height_ &&
             !rule_gaps_.contains({gap.first, index}) && !channel_gaps_.contains({gap.first, index});
    };
    size_t first = is_right ? gap.second : gap.second - 1, last = first;
    while (is_right && is_joined(last + 1)) ++last;
    while (!is_right && is_joined(first)) --first;
    return (segments[last].right - segments[first].left) / height_;
  }

  bool is_gutter(const Separator& separator) const {
    std::vector<double> left_lengths, right_lengths, offsets;
    for (const Gap& gap : list_gaps(separator)) {
      const auto& segments = rows_[gap.first].segments;
      left_lengths.push_back(measure_phrase(gap, false));
      right_lengths.push_back(measure_phrase(gap, true));
      offsets.push_back(std::abs(segments[gap.second].baseline - segments[gap.second - 1].baseline) / height_);
    }
    const auto [shorter, longer] =
        std::minmax({compute_quantile(left_lengths, 0.6), compute_quantile(right_lengths, 0.6)});
    if (longer < min_prose_length || (separator.rule && count_crossing_rules(separator) >= 3)) return false;
    return shorter >= min_prose_length || (!separator.rule && compute_median(offsets) > 0.12);
  }

  ptrdiff_t count_crossing_rules(const Separator& separator) const {
    return std::ranges::count_if(page_.rules.horizontal, [&](const Rule& rule) {
      const double x = separator.get_centre(), y = rule.get_offset(x);
      return rule.spans(x - 2 * height_) && rule.spans(x + 2 * height_) && rule.is_visible(x, 0) &&
             y > separator.rule->get_start() - 0.3 * height_ && y < separator.rule->get_end() + 0.3 * height_;
    });
  }

  /// The range of x around `x` that the gutters next to these rows enclose.
  std::pair<double, double> find_page_column(double x, size_t first_row, size_t last_row) const {
    std::pair range(-HUGE_VAL, HUGE_VAL);
    for (const Separator& gutter : gutters_) {
      if (gutter.first_row >= last_row || gutter.last_row <= first_row) continue;
      if (gutter.get_centre() < x) range.first = std::max(range.first, gutter.get_centre());
      if (gutter.get_centre() > x) range.second = std::min(range.second, gutter.get_centre());
    }
    return range;
  }

  /// Groups belong together if they share rows, or if only spanning rows interrupt the same columns.
  bool is_continuation(const Group& upper, const Group& lower) const {
    const auto [left, right] = find_page_column(upper.separators[0].get_centre(), lower.first_row, lower.last_row);
    if (const double x = lower.separators[0].get_centre(); x < left || x > right) return false;
    if (lower.first_row <= upper.last_row) return true;
    if (lower.first_row > upper.last_row + 2 ||
        rows_[lower.first_row].baseline - rows_[upper.last_row].baseline > max_row_distance * height_)
      return false;
    const auto match_count = std::ranges::count_if(lower.separators, [&](const Separator& a) {
      return std::ranges::any_of(upper.separators, [&](const Separator& b) {
        return a.left < b.right + 0.2 * height_ && a.right > b.left - 0.2 * height_;
      });
    });
    return 3 * match_count >= 2 * std::max(std::ssize(lower.separators), std::ssize(upper.separators));
  }

  std::vector<Group> group_separators() {
    std::ranges::stable_sort(separators_, {}, &Separator::first_row);
    std::vector<Group> groups;
    groups.reserve(separators_.size());
    for (const Separator& separator : separators_)
      groups.push_back({{separator}, separator.first_row, separator.last_row});
    // The first pass joins the separators that share rows, so that the second compares whole sets of columns.
    for (const bool needs_shared_rows : {true, false}) {
      std::vector<Group> joined;
      for (Group& group : groups) {
        const auto upper = std::ranges::find_if(joined, [&](const Group& other) {
          return (!needs_shared_rows || group.first_row <= other.last_row) && is_continuation(other, group);
        });
        if (upper == joined.end()) {
          joined.push_back(std::move(group));
        } else {
          upper->separators.append_range(group.separators);
          upper->last_row = std::max(upper->last_row, group.last_row);
        }
      }
      groups = std::move(joined);
    }
    return groups;
  }

  TableArea make_area(const Group& group) const {
    TableArea area;
    const auto [left, right] = find_page_column(group.separators[0].get_centre(), group.first_row, group.last_row);
    for (size_t index = group.first_row; index <= group.last_row; ++index) {
      TextRow row = rows_[index];
      std::erase_if(row.segments, [&](const Segment& segment) {
        return segment.get_centre() < left || segment.get_centre() > right;
      });
      if (!row.segments.empty()) area.rows.push_back(std::move(row));
    }
    const auto rule_count = std::ranges::count_if(group.separators, &Separator::rule);
    // The best candidates come first. A later one is kept only if there is text between it and its neighbours.
    std::vector<Separator> candidates = group.separators;
    std::ranges::stable_sort(candidates, std::greater(),
                             [](const Separator& s) { return std::pair(s.rule != nullptr, s.support); });
    for (Separator& candidate : candidates) {
      int crossed_count = 0;
      candidate.support = 0;
      for (const TextRow& row : area.rows) {
        const double x = get_x(candidate, row);
        candidate.support += find_gap(candidate, row).has_value();
        crossed_count += std::ranges::any_of(row.segments, [&](const Segment& s) { return s.left < x && s.right > x; });
      }
      if (!candidate.rule && 2 * crossed_count > candidate.support) continue;
      if (!candidate.rule && rule_count >= 2 && 5 * candidate.support < 3 * std::ssize(area.rows)) continue;
      const auto next = std::ranges::upper_bound(area.separators, candidate.get_centre(), {}, &Separator::get_centre);
      const Separator* const previous = next == area.separators.begin() ? nullptr : &*(next - 1);
      if (has_text_between(area, previous, &candidate) &&
          has_text_between(area, &candidate, next == area.separators.end() ? nullptr : &*next))
        area.separators.insert(next, candidate);
    }
    return area;
  }

  /// A null separator is the table's edge. Between white space alone, ink that the detector missed must recur.
  bool has_text_between(const TableArea& area, const Separator* left, const Separator* right) const {
    // The dashes of a worn rule may have a channel on each side.
    if (left && right && right->get_centre() - left->get_centre() < 0.7 * height_) return false;
    int weight = 0;
    for (const TextRow& row : area.rows) {
      const double start = left ? get_x(*left, row) : -HUGE_VAL, end = right ? get_x(*right, row) : HUGE_VAL;
      for (size_t i = find_segment_after(row, start); i < row.segments.size() && row.segments[i].right <= end; ++i)
        weight += row.segments[i].left < start ? 0 : row.segments[i].line_index ? 3 : 1;
      if (weight >= 3) return true;
    }
    return false;
  }

  bool is_table(const TableArea& area) const {
    const auto row_count = std::ssize(area.rows);
    if (area.separators.empty() || row_count < 2) return false;
    std::vector<double> separator_widths, other_widths;
    double segment_count = 0, missed_count = 0;
    for (const TextRow& row : area.rows) {
      std::set<size_t> separated;
      for (const Separator& separator : area.separators) separated.insert(find_gap(separator, row).value_or(0));
      for (size_t i = 0; i < row.segments.size(); ++i) {
        ++segment_count;
        missed_count += !row.segments[i].line_index;
        if (i > 0)
          (separated.contains(i) ? separator_widths : other_widths)
              .push_back(row.segments[i].left - row.segments[i - 1].right);
      }
    }
    if (missed_count > 0.7 * segment_count) return false;
    const auto is_frequent = [&](const Separator& separator) { return 2 * separator.support >= row_count; };
    const auto frequent_count = std::ranges::count_if(area.separators, is_frequent);
    const Separator& first = area.separators.front();
    if (std::ranges::count_if(area.separators, &Separator::rule) >= 2) return frequent_count >= 1 || row_count >= 4;
    // One rule alone may be a notebook's margin.
    if (first.rule && area.separators.size() == 1)
      return 4 * first.support >= 3 * row_count && count_crossing_rules(first) >= (row_count > 2 ? 2 : 1);

    // In loose handwriting and monospaced prose, the gaps that do not align are as wide as those that do.
    const double min_width = 0.7 * compute_median(separator_widths);
    const auto wide_count = std::ranges::count_if(other_widths, [&](double width) { return width > min_width; });
    if (row_count < 3 || missed_count > 0.45 * segment_count || 6 * wide_count > std::ssize(separator_widths))
      return false;
    if (frequent_count >= 2) return true;
    return area.separators.size() == 1 && first.support >= 4 && first.right - first.left > 1.3 * height_ &&
           4 * first.support >= 3 * row_count && has_short_cells(area);
  }

  /// Long labels and their amounts need the text to be told from prose and its marginal notes.
  bool has_short_cells(const TableArea& area) const {
    std::vector<double> left_lengths, right_lengths;
    for (const TextRow& row : area.rows) {
      const auto index = find_gap(area.separators.front(), row);
      if (!index) continue;
      left_lengths.push_back(row.segments[*index - 1].right - row.segments.front().left);
      right_lengths.push_back(row.segments.back().right - row.segments[*index].left);
    }
    return std::max(compute_median(left_lengths), compute_median(right_lengths)) < min_prose_length * height_;
  }

  const SegmentedPage& page_;
  const std::vector<TextRow>& rows_;
  double height_;
  std::vector<Separator> separators_, gutters_;
  std::set<Gap> rule_gaps_, channel_gaps_;  ///< Those that a rule, or a channel, passes through.
  std::set<Gap> visited_gaps_;              ///< Those that cannot seed a new channel.
};

}  // namespace

ColumnLayout find_columns(const SegmentedPage& page) { return ColumnFinder(page).find_layout(); }

}  // namespace midad::structure
