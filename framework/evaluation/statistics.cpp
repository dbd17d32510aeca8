#include "evaluation/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <midad/random.hpp>
#include <numbers>
#include <numeric>

namespace midad {
namespace {

constexpr size_t resample_count = 1000, max_group_count = 500, permutation_count = 9999;
constexpr double normal_quantile = 1.959964;

/// Bounds the work. Random unions of independent groups are independent too.
template <class T, class Add>
std::vector<T> merge_groups(std::span<const T> groups, const Add& add) {
  std::vector<T> merged(std::min(groups.size(), max_group_count));
  size_t position = 0;
  for (const size_t index : Random(1).permutation(groups.size()))
    add(merged[position++ % merged.size()], groups[index]);
  return merged;
}

void add_ratio(Ratio& total, const Ratio& group) {
  total.numerator += group.numerator;
  total.denominator += group.denominator;
}

/// The tail probability that gives a percentile interval the width of Student's t interval.
double compute_expanded_tail(double group_count) {
  const double z = normal_quantile, degrees = group_count - 1;
  // The Cornish-Fisher expansion of the t quantile.
  const double t =
      z + (z * z * z + z) / (4 * degrees) + (5 * std::pow(z, 5) + 16 * z * z * z + 3 * z) / (96 * degrees * degrees);
  return std::erfc(t * std::sqrt(group_count / degrees) / std::numbers::sqrt2) / 2;
}

Interval compute_wilson_interval(const Ratio& total) {
  const double count = total.denominator, rate = total.numerator / count, z2 = normal_quantile * normal_quantile;
  if (rate > 1) return {rate, rate};  // Insertions can make an error rate exceed 1.
  const double centre = rate + z2 / (2 * count),
               radius = std::sqrt(z2 * (rate * (1 - rate) + z2 / (4 * count)) / count);
  return {std::max((centre - radius) / (1 + z2 / count), 0.0), std::min((centre + radius) / (1 + z2 / count), 1.0)};
}

}  // namespace

Interval compute_rate_interval(std::span<const Ratio> all_groups) {
  const std::vector<Ratio> groups = merge_groups(all_groups, add_ratio);
  Random random(2);
  std::vector<double> rates(resample_count);
  for (double& rate : rates) {
    Ratio total;
    for (size_t i = 0; i < groups.size(); ++i) add_ratio(total, groups[(random.bits() >> 32) * groups.size() >> 32]);
    rate = total.numerator / std::max(total.denominator, 1.0);
  }
  std::ranges::sort(rates);
  const auto tail_count =
      static_cast<size_t>(compute_expanded_tail(static_cast<double>(groups.size())) * resample_count);
  Ratio total;
  for (const Ratio& group : groups) add_ratio(total, group);
  // The bootstrap has no width if no error, or nothing but errors, was observed.
  const Interval wilson = compute_wilson_interval(total);
  return {std::min(rates[tail_count], wilson.low), std::max(rates[resample_count - 1 - tail_count], wilson.high)};
}

double compute_paired_p_value(std::span<const double> all_differences) {
  const std::vector<double> differences =
      merge_groups(all_differences, [](double& total, double value) { total += value; });
  const double observed = std::abs(std::reduce(differences.begin(), differences.end()));
  Random random(2);
  size_t extreme_count = 1;
  for (size_t i = 0; i < permutation_count; ++i) {
    double total = 0;
    for (const double difference : differences)
      total += difference * (static_cast<double>(random.bits() >> 63) * 2 - 1);
    extreme_count += std::abs(total) >= observed;
  }
  return static_cast<double>(extreme_count) / (permutation_count + 1);
}

std::vector<double> adjust_p_values(std::span<const double> p_values) {
  std::vector<size_t> order(p_values.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, {}, [&](size_t index) { return p_values[index]; });
  std::vector<double> adjusted(p_values.size());
  double running_maximum = 0;
  for (size_t rank = 0; rank < order.size(); ++rank) {
    running_maximum = std::max(running_maximum, p_values[order[rank]] * static_cast<double>(order.size() - rank));
    adjusted[order[rank]] = std::min(running_maximum, 1.0);
  }
  return adjusted;
}

}  // namespace midad
