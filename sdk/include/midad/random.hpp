#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <vector>

namespace midad {

/// SplitMix64. Unlike the standard distributions, it draws the same numbers with every standard library.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  /// An independent generator for each key; this one does not advance.
  Random fork(uint64_t key) const { return Random(Random(state_ ^ Random(key).bits()).bits()); }

  uint64_t bits() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }
  size_t below(size_t count) { return bits() % count; }
  double uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  bool chance(double probability) { return uniform() < probability; }
  /// Approximately normal (Irwin-Hall) with this standard deviation, and bounded by three times it.
  double bell(double deviation) { return 2 * deviation * (uniform() + uniform() + uniform() - 1.5); }
  template <class Items>
  const auto& pick(const Items& items) {
    return items[below(std::size(items))];
  }

  std::vector<size_t> permutation(size_t count) {
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), size_t{0});
    for (size_t i = count; i > 1; --i) std::swap(order[i - 1], order[below(i)]);
    return order;
  }

 private:
  uint64_t state_;
};

}  // namespace midad
