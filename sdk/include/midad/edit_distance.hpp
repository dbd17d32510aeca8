#pragma once

#include <algorithm>
#include <numeric>
#include <vector>

namespace midad {

/// Levenshtein distance between two sequences.
template <class Sequence>
size_t edit_distance(const Sequence& a, const Sequence& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const auto& symbol : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t distance = std::min({row[j] + 1, row[j + 1] + 1, diagonal + (symbol != b[j])});
      diagonal = row[j + 1];
      row[j + 1] = distance;
    }
  }
  return row.back();
}

}  // namespace midad
