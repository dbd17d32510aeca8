// Confidence intervals and paired tests for rates. The unit of resampling is a group of dependent items, such as the
// lines of a page or the words of a writer. All results are deterministic.
#pragma once

#include <span>
#include <vector>

namespace midad {

/// The rate of a set of groups is the sum of their numerators over the sum of their denominators.
struct Ratio {
  double numerator = 0, denominator = 0;
};

struct Interval {
  double low = 0, high = 0;
};

/// The 95% interval of the rate: an expanded percentile bootstrap, widened to the Wilson interval where that is wider.
/// Requires at least two groups.
Interval compute_rate_interval(std::span<const Ratio> groups);

/// The two-sided p-value of a sign-flip permutation test that the groups' `differences` have a mean of 0.
double compute_paired_p_value(std::span<const double> differences);

/// Holm's correction for multiple comparisons.
std::vector<double> adjust_p_values(std::span<const double> p_values);

}  // namespace midad
