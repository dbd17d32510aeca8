// Grey-level histogram, and the paper and ink levels derived from it.
#pragma once

#include <array>
#include <cstdlib>
#include <cstring>
#include <midad/types.hpp>

namespace midad {

struct Histogram {
  std::array<size_t, 256> counts{};
  size_t total = 0;

  explicit Histogram(const Image& image) : total(image.size()) {
    const uint8_t* pixels = image.data();
    // Runs of pure white or black are counted 8 pixels at a time, which avoids a dependency chain on one counter.
    size_t i = 0, white_count = 0, black_count = 0;
    for (uint64_t word = 0; i + sizeof word <= total; i += sizeof word) {
      std::memcpy(&word, pixels + i, sizeof word);
      white_count += word == ~uint64_t{0};
      black_count += word == 0;
      if (word == 0 || word == ~uint64_t{0}) continue;
      for (size_t byte = 0; byte < sizeof word; ++byte) ++counts[pixels[i + byte]];
    }
    for (; i < total; ++i) ++counts[pixels[i]];
    counts.back() += 8 * white_count;
    counts.front() += 8 * black_count;
  }

  int get_quantile(double fraction) const {
    const auto rank = static_cast<size_t>(fraction * static_cast<double>(total));
    size_t level = 0;
    for (size_t cumulative_count = counts[0]; level < 255 && cumulative_count <= rank;)
      cumulative_count += counts[++level];
    return static_cast<int>(level);
  }
};

/// `paper` is the median. `ink` is the darkest level, unless the lightest is much further from the median.
struct IntensityRange {
  static constexpr int min_contrast = 20;
  int paper, ink;

  /// The fraction of pixels ignored at each end: above isolated outliers, and below one word on a large page.
  static double get_tail_fraction(const Histogram& histogram) {
    return std::min(0.001, 40.0 / static_cast<double>(histogram.total));
  }

  explicit IntensityRange(const Histogram& histogram) : paper(histogram.get_quantile(0.5)) {
    const int darkest = histogram.get_quantile(get_tail_fraction(histogram)),
              lightest = histogram.get_quantile(1 - get_tail_fraction(histogram));
    // The test favours dark ink, since faint ink beside a white margin is common.
    ink = lightest - paper > (paper < 128 ? 2 : 4) * (paper - darkest) ? lightest : darkest;
  }
  bool is_blank() const { return std::abs(paper - ink) < min_contrast; }
};

}  // namespace midad
