#include "evaluation/statistics.hpp"

#include <doctest/doctest.h>

#include <midad/random.hpp>

using namespace midad;

namespace {

/// Each group has its own error rate, uniform from 0 to twice `mean_rate`, so its items are dependent.
std::vector<Ratio> simulate_groups(size_t group_count, size_t item_count, double mean_rate, Random& random) {
  std::vector<Ratio> groups(group_count, {0, static_cast<double>(item_count)});
  for (Ratio& group : groups) {
    const double rate = random.uniform(0, 2 * mean_rate);
    for (size_t i = 0; i < item_count; ++i) group.numerator += random.chance(rate);
  }
  return groups;
}

}  // namespace

TEST_SUITE_BEGIN("statistics");

TEST_CASE("95% intervals cover the true rate in 92% to 99% of seeded simulations") {
  struct Scenario {
    size_t group_count, item_count;
    double rate;
  };
  Random random(1);
  for (const Scenario scenario : {Scenario{8, 50, 0.2}, Scenario{30, 40, 0.1}, Scenario{100, 1, 0.05}}) {
    int covered_count = 0;
    for (int trial = 0; trial < 400; ++trial) {
      const auto [low, high] =
          compute_rate_interval(simulate_groups(scenario.group_count, scenario.item_count, scenario.rate, random));
      covered_count += low <= scenario.rate && scenario.rate <= high;
    }
    CAPTURE(scenario.group_count);
    CHECK(covered_count >= 368);
    CHECK(covered_count <= 396);
  }
}

TEST_CASE("an interval without errors is Wilson's, and merging many groups keeps the binomial width") {
  CHECK(compute_rate_interval(std::vector<Ratio>(100, {0, 1})).high == doctest::Approx(0.03699).epsilon(1e-4));
  std::vector<Ratio> sorted_groups(10000, {0, 1});
  std::fill_n(sorted_groups.begin(), 5000, Ratio{1, 1});
  const auto [low, high] = compute_rate_interval(sorted_groups);
  CHECK(high - low > 0.019);
  CHECK(high - low < 0.023);
}

TEST_CASE("the paired test gives the exact sign-flip probability, and Holm's correction its textbook values") {
  CHECK(compute_paired_p_value(std::vector<double>{1, 2, 3, 4}) == doctest::Approx(2.0 / 16).epsilon(0.01));
  CHECK(compute_paired_p_value(std::vector<double>{3, -3, 0}) == 1);
  CHECK(adjust_p_values(std::vector{0.25, 0.0625, 0.1875}) == std::vector{0.375, 0.1875, 0.375});
}

TEST_SUITE_END();
