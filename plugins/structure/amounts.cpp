#include "structure/amounts.hpp"

#include <midad/unicode.hpp>
#include <optional>
#include <set>

namespace midad::structure {
namespace {

enum class NumberKind { none, integer, money };

/// Allows a currency code and a tax code, as in "RM 12.50 S".
NumberKind classify_number(const PlacedLine& line) {
  const std::u32string text = code_points(line.line.text);
  const auto is_digit = [](char32_t point) { return u_isdigit(static_cast<UChar32>(point)) != 0; };
  const auto digit_count = std::ranges::count_if(text, is_digit);
  if (digit_count == 0 || text.size() > 18 || line.letter_count > std::min<ptrdiff_t>(4, digit_count))
    return NumberKind::none;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_decimal_mark = std::u32string_view(U".,\u066B").contains(text[i]) && i + 2 < text.size() &&
                                 is_digit(text[i + 1]) && is_digit(text[i + 2]);
    if (is_decimal_mark || u_charType(static_cast<UChar32>(text[i])) == U_CURRENCY_SYMBOL) return NumberKind::money;
  }
  return line.letter_count == 0 ? NumberKind::integer : NumberKind::none;
}

class RowFinder {
 public:
  RowFinder(const std::vector<PlacedLine>& lines, std::vector<size_t> candidates)
      : lines_(lines), sorted_(std::move(candidates)) {
    std::erase_if(sorted_, [&](size_t index) { return !lines[index].is_horizontal; });
    std::ranges::stable_sort(sorted_, {}, [&](size_t index) { return lines[index].baseline; });
  }

  std::vector<std::vector<AmountRow>> find_runs() {
    std::vector<std::vector<AmountRow>> runs;
    for (const size_t index : sorted_) {
      auto row = used_.contains(index) ? std::nullopt : find_row(index);
      if (!row) continue;
      used_.insert_range(row->label);
      used_.insert_range(row->amount);
      if (runs.empty() || !is_consecutive(runs.back().back(), *row)) runs.emplace_back();
      runs.back().push_back(std::move(*row));
    }
    // An isolated integer may be a line number or a page number.
    std::erase_if(runs, [&](const auto& run) {
      return run.size() == 1 && classify_number(lines_[run[0].amount[0]]) != NumberKind::money;
    });
    return runs;
  }

 private:
  auto list_lines_between(double top, double bottom) const {
    const auto get_baseline = [&](size_t index) { return lines_[index].baseline; };
    return std::ranges::subrange(std::ranges::lower_bound(sorted_, top, {}, get_baseline),
                                 std::ranges::upper_bound(sorted_, bottom, {}, get_baseline));
  }

  /// The nearest unused line on the same baseline, after or before the line `index`.
  std::optional<size_t> find_neighbour(size_t index, bool is_after) const {
    const PlacedLine& line = lines_[index];
    std::optional<size_t> nearest;
    double min_cost = HUGE_VAL;
    for (const size_t other :
         list_lines_between(line.baseline - 0.5 * line.height, line.baseline + 0.5 * line.height)) {
      const double offset = lines_[other].get_start() - line.get_start();
      const double gap =
          is_after ? lines_[other].get_start() - line.get_end() : line.get_start() - lines_[other].get_end();
      if (used_.contains(other) || (is_after ? offset <= 0 : offset >= 0) || gap < -0.7 * line.height) continue;
      const double cost = gap + 10 * std::abs(lines_[other].baseline - line.baseline);
      if (cost < min_cost) std::tie(min_cost, nearest) = std::pair(cost, other);
    }
    return nearest;
  }

  /// The row that ends in the amount `index`.
  std::optional<AmountRow> find_row(size_t index) const {
    if (classify_number(lines_[index]) == NumberKind::none) return std::nullopt;
    AmountRow row{{}, {index}};
    if (const auto next = find_neighbour(index, true)) {
      const bool is_tax_code =
          lines_[*next].line.text.size() <= 3 && classify_number(lines_[*next]) == NumberKind::none;
      if (!is_tax_code || find_neighbour(*next, true)) return std::nullopt;
      row.amount.push_back(*next);
    }
    // The label extends over quantities and unit prices, but not into another column of prose.
    int letter_count = 0;
    for (auto previous = find_neighbour(index, false); previous; previous = find_neighbour(*previous, false)) {
      constexpr int min_prose_letters = 20;
      if (letter_count >= 3 && lines_[*previous].letter_count >= min_prose_letters) break;
      letter_count += lines_[*previous].letter_count;
      row.label.insert(row.label.begin(), *previous);
    }
    return row.label.empty() ? std::nullopt : std::optional(row);
  }

  bool is_consecutive(const AmountRow& upper, const AmountRow& lower) const {
    const PlacedLine &first = lines_[upper.amount[0]], &second = lines_[lower.amount[0]];
    const double height = std::max(first.height, second.height);
    if (second.baseline - first.baseline > 3 * height || second.get_start() > first.get_end() + height ||
        first.get_start() > second.get_end() + height)
      return false;
    const double start = std::min(lines_[upper.label[0]].get_start(), lines_[lower.label[0]].get_start());
    return std::ranges::none_of(list_lines_between(first.baseline, second.baseline), [&](size_t index) {
      return !used_.contains(index) && lines_[index].get_end() > start && lines_[index].get_start() < second.get_end();
    });
  }

  const std::vector<PlacedLine>& lines_;
  std::vector<size_t> sorted_;  ///< By baseline.
  std::set<size_t> used_;
};

}  // namespace

std::vector<std::vector<AmountRow>> find_amount_rows(const std::vector<PlacedLine>& lines,
                                                     std::vector<size_t> candidates) {
  return RowFinder(lines, std::move(candidates)).find_runs();
}

}  // namespace midad::structure
