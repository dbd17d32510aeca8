#include "lib/geometry/tracing.hpp"

#include <numeric>

#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

struct Peak {
  double x, y, strength, above, below;
  double get_height() const { return above + below; }
};

struct Chain : std::vector<Peak> {
  using std::vector<Peak>::vector;

  double compute_mean(double Peak::* field) const {
    return std::accumulate(begin(), end(), 0.0, [&](double sum, const Peak& peak) { return sum + peak.*field; }) /
           static_cast<double>(size());
  }
  double get_height() const { return compute_mean(&Peak::above) + compute_mean(&Peak::below); }
  /// The mean y of the peaks within one line height of `x`, which is clamped to the chain's extent.
  double estimate_y(double x) const {
    const double search_radius = back().get_height(), centre = std::clamp(x, front().x, back().x);
    const auto first = std::ranges::lower_bound(*this, centre - search_radius, {}, &Peak::x),
               last = std::ranges::upper_bound(*this, centre + search_radius, {}, &Peak::x);
    return first == last ? first->y : std::accumulate(first, last, 0.0, [](double sum, const Peak& peak) {
                                        return sum + peak.y;
                                      }) / static_cast<double>(last - first);
  }
  /// Extrapolates y to `x` from the last peaks.
  double predict_y(double x) const {
    const Peak& earlier = (*this)[size() - std::min<size_t>(size(), 10)];
    return back().y + (back().y - earlier.y) * (x - back().x) / (back().x - earlier.x + back().get_height());
  }
};

std::vector<Peak> find_peaks(const BaselineMap& map, int column, double min_strength) {
  std::vector<Peak> peaks;
  const auto get_strength = [&](int row) {
    return row < 0 || row >= map.strength.rows ? 0.0 : map.strength(row, column);
  };
  for (int row = 0; row < map.strength.rows; ++row) {
    const double strength = get_strength(row);
    if (strength < min_strength || strength <= get_strength(row - 1) || strength < get_strength(row + 1)) continue;
    const double offset =
        (get_strength(row + 1) - get_strength(row - 1)) / (get_strength(row - 1) + strength + get_strength(row + 1));
    peaks.push_back({(column + 0.5) * map.cell.width, (row + 0.5 + offset) * map.cell.height, strength,
                     map.above(row, column), map.below(row, column)});
  }
  return peaks;
}

std::vector<Chain> link_peaks(const BaselineMap& map, double min_strength) {
  std::vector<Chain> open, closed;
  for (int column = 0; column < map.strength.cols; ++column) {
    const double x = (column + 0.5) * map.cell.width;
    const auto first_closed = std::partition(
        open.begin(), open.end(), [&](const Chain& chain) { return x - chain.back().x <= 2 * map.cell.width; });
    std::move(first_closed, open.end(), std::back_inserter(closed));
    open.erase(first_closed, open.end());
    // Longer chains have priority.
    std::ranges::stable_sort(open, std::greater(), &Chain::size);
    std::vector<Peak> peaks = find_peaks(map, column, min_strength);
    std::vector<bool> is_linked(peaks.size());
    for (Chain& chain : open) {
      const double y = chain.predict_y(x),
                   search_radius = std::max(0.22 * chain.back().get_height(), 1.0 * map.cell.height);
      size_t best = peaks.size();
      for (auto i =
               static_cast<size_t>(std::ranges::lower_bound(peaks, y - search_radius, {}, &Peak::y) - peaks.begin());
           i < peaks.size() && peaks[i].y < y + search_radius; ++i) {
        if (!is_linked[i] && (best == peaks.size() || std::abs(peaks[i].y - y) < std::abs(peaks[best].y - y))) best = i;
      }
      if (best == peaks.size()) continue;
      is_linked[best] = true;
      chain.push_back(peaks[best]);
    }
    for (size_t i = 0; i < peaks.size(); ++i) {
      if (!is_linked[i]) open.push_back({peaks[i]});
    }
  }
  std::ranges::move(open, std::back_inserter(closed));
  return closed;
}

/// True if neighbouring lines end and start at the gap between `left` and `right`, as they do between columns.
bool is_gutter(const std::vector<Chain>& chains, const Chain& left, const Chain& right) {
  const double height = left.back().get_height(), x = (left.back().x + right.front().x) / 2, y = left.back().y;
  int aligned_count = 0;
  for (const int side : {-1, 1}) {
    double clearance = 6 * height;
    for (const Chain& other : chains) {
      if (other.empty() || other.front().x > x || other.back().x < x) continue;
      const double distance = side * (std::ranges::lower_bound(other, x, {}, &Peak::x)->y - y);
      if (distance > 0) clearance = std::min(clearance, distance);
    }
    for (const Chain& other : chains) {
      if (other.empty() || &other == &left || &other == &right) continue;
      const auto is_near = [&](const Peak& end, const Peak& reference) {
        return std::abs(end.x - reference.x) < height && side * (end.y - y) > 0 && side * (end.y - y) < clearance;
      };
      aligned_count += is_near(other.front(), right.front()) || is_near(other.back(), left.back());
    }
  }
  return aligned_count >= 3;
}

/// Removes chains that lie mostly within the text band of a longer one. Tall capitals and flourishes cause them.
void remove_duplicate_chains(std::vector<Chain>& chains) {
  std::ranges::stable_sort(chains, std::greater(), &Chain::size);
  std::vector<Chain> unique_chains;
  for (Chain& chain : chains) {
    const auto covers = [&](const Chain& longer) {
      if (longer.front().x > chain.back().x || longer.back().x < chain.front().x) return false;
      const double height = longer.back().get_height();
      if (std::abs(longer.estimate_y(chain.front().x) - chain.front().y) > 2 * height) return false;
      const auto covered_count = std::ranges::count_if(chain, [&](const Peak& peak) {
        const double offset_y = (peak.y - longer.estimate_y(peak.x)) / height;
        return peak.x >= longer.front().x && peak.x <= longer.back().x && offset_y > -0.55 && offset_y < 0.45;
      });
      return 10 * covered_count >= 6 * std::ssize(chain);
    };
    if (std::ranges::none_of(unique_chains, covers)) unique_chains.push_back(std::move(chain));
  }
  chains = std::move(unique_chains);
}

/// Merges the fragments of a line across wide spaces.
void merge_fragments(std::vector<Chain>& chains, const MergeOptions& options) {
  std::ranges::sort(chains, {}, [](const Chain& chain) { return chain.front().x; });
  const std::vector<Chain> fragments = chains;
  for (size_t i = 0; i < chains.size(); ++i) {
    for (size_t last = i, next = i + 1; !chains[i].empty() && next < chains.size(); ++next) {
      Chain &chain = chains[i], &other = chains[next];
      if (other.empty()) continue;
      const double height = chain.back().get_height(), gap = other.front().x - chain.back().x;
      if (gap > options.max_gap * height) break;
      const double gap_center = (chain.back().x + other.front().x) / 2;
      if (gap < -2.5 * height || other.back().x <= chain.back().x ||
          std::abs(other.estimate_y(gap_center) - chain.estimate_y(gap_center)) > 0.4 * height)
        continue;
      if (gap > options.min_gutter_width * height && is_gutter(fragments, fragments[last], fragments[next])) continue;
      std::ranges::copy_if(other, std::back_inserter(chain),
                           [end = chain.back().x](const Peak& peak) { return peak.x > end; });
      other.clear();
      last = next;
    }
  }
  std::erase_if(chains, [](const Chain& chain) { return chain.empty(); });
}

/// Places a baseline point every three line heights, by locally weighted linear regression on the peaks.
Line fit_line(const Chain& chain, double overhang) {
  Line line;
  line.above = chain.compute_mean(&Peak::above);
  line.below = chain.compute_mean(&Peak::below);
  const double height = line.above + line.below, left = chain.front().x - overhang, right = chain.back().x + overhang;
  const int segment_count = std::max(1, static_cast<int>((right - left) / (3 * height)));
  for (int i = 0; i <= segment_count; ++i) {
    const double x = std::lerp(left, right, 1.0 * i / segment_count);
    double sum = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
    for (const Peak& peak : chain) {
      const double dx = (peak.x - x) / height, weight = peak.strength * std::exp(-dx * dx / 10) + 1e-9;
      sum += weight, sum_x += weight * dx, sum_y += weight * peak.y, sum_xx += weight * dx * dx,
          sum_xy += weight * dx * peak.y;
    }
    // The regularisation term keeps a short word horizontal.
    const double slope = (sum * sum_xy - sum_x * sum_y) / (sum * sum_xx - sum_x * sum_x + 0.1 * sum * sum);
    line.baseline.push_back({x, (sum_y - slope * sum_x) / sum});
  }
  return line;
}

}  // namespace

std::vector<Line> trace_lines(const BaselineMap& map, double threshold, const MergeOptions& options) {
  std::vector<Chain> chains = link_peaks(map, 0.55 * threshold);
  std::erase_if(chains,
                [&](const Chain& chain) { return std::ranges::max(chain, {}, &Peak::strength).strength < threshold; });
  check_line_count(chains.size());
  remove_duplicate_chains(chains);
  merge_fragments(chains, options);
  remove_duplicate_chains(chains);
  std::vector<Line> lines;
  for (const Chain& chain : chains) {
    if (chain.compute_mean(&Peak::strength) >= threshold)
      lines.push_back(fit_line(chain, 0.5 * map.cell.width + 0.2 * chain.get_height()));
  }
  return lines;
}

double compute_median_height(const std::vector<Line>& lines) {
  std::vector<double> heights;
  for (const Line& line : lines) heights.insert(heights.end(), line.baseline.size() - 1, line.above + line.below);
  return compute_quantile(heights, 0.5);
}

std::vector<Line> map_lines_to_page(std::vector<Line> lines, cv::Size map_size, const Affine& to_page) {
  const double width = map_size.width, height = map_size.height;
  const double line_height = lines.empty() ? normalized_line_height : compute_median_height(lines);
  // The image is a single row if all lines that its border does not clip are level with the longest.
  const auto get_length = [](const Line& line) { return line.baseline.back().x - line.baseline.front().x; };
  const auto get_center_y = [](const Line& line) { return (line.baseline.back().y + line.baseline.front().y) / 2; };
  const Line longest = lines.empty() ? Line() : std::ranges::max(lines, {}, get_length);
  const bool is_single_row = std::ranges::all_of(lines, [&](const Line& line) {
    const bool is_clipped = get_center_y(line) < 0.5 * line.above || get_center_y(line) > height + 0.1 * line.above;
    return is_clipped || std::abs(get_center_y(line) - get_center_y(longest)) < 0.6 * line_height;
  });
  if (is_single_row && height < 3 * line_height) {
    Line full_line;
    full_line.above = lines.empty() ? 0.7 * height : std::clamp(get_center_y(longest), 0.0, height);
    full_line.below = height - full_line.above;
    full_line.baseline = {{0, full_line.above}, {width, full_line.above}};
    lines = {full_line};
  }
  for (Line& line : lines) {
    for (Point& point : line.baseline) point = {std::clamp(point.x, 0.0, width), std::clamp(point.y, 0.0, height)};
    line = transform_line(line, to_page);
  }
  std::erase_if(lines, [](const Line& line) {
    return std::hypot(line.baseline.back().x - line.baseline.front().x,
                      line.baseline.back().y - line.baseline.front().y) < 2.5 ||
           line.above + line.below < 2.5;
  });
  return lines;
}

}  // namespace midad
