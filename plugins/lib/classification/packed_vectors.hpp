// Vectors in an interleaved layout, so that one input is compared with 16 of them at once.
#pragma once

#include <span>
#include <vector>

#include "lib/classification/simd.hpp"

namespace midad {

/// Stored as [block of 16 vectors][element][lane].
class PackedVectors {
 public:
  explicit PackedVectors(size_t dimension = 0) : dimension_(dimension) {}
  /// `rows` is a row-major matrix with `dimension` columns.
  PackedVectors(size_t dimension, std::span<const float> rows) : dimension_(dimension) {
    for (size_t first = 0; dimension > 0 && first + dimension <= rows.size(); first += dimension)
      add(rows.subspan(first, dimension));
  }

  size_t get_dimension() const { return dimension_; }
  size_t size() const { return count_; }

  const float* get_block(size_t index) const { return values_.data() + index * dimension_ * float_lanes; }
  float& at(size_t vector, size_t element) { return values_[get_offset(vector, element)]; }

  void add(std::span<const float> vector) {
    values_.resize(round_up_to_lanes(++count_) * dimension_);
    for (size_t i = 0; i < dimension_; ++i) at(count_ - 1, i) = vector[i];
  }
  std::vector<float> to_row_major() const {
    std::vector<float> matrix(count_ * dimension_);
    for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = values_[get_offset(i / dimension_, i % dimension_)];
    return matrix;
  }

 private:
  size_t get_offset(size_t vector, size_t element) const {
    return (vector / float_lanes * dimension_ + element) * float_lanes + vector % float_lanes;
  }

  size_t dimension_, count_ = 0;
  std::vector<float> values_;
};

/// Half of a block's lanes. On AVX2, GCC builds a broadcast of 64 bytes on the stack, which is several times slower.
using HalfFloats = float __attribute__((vector_size(32)));

/// For each vector of `vectors`, writes the sum of `compute_term(load_element, element)` over its elements to `sums`.
/// `load_element(x)` returns that element of the corresponding vectors of `x`, which has the shape of `vectors`.
template <class Term>
void sum_terms(const PackedVectors& vectors, float* sums, const Term& compute_term) {
  constexpr size_t half_lanes = float_lanes / 2;
  for (size_t first = 0; first < round_up_to_lanes(vectors.size()); first += half_lanes) {
    const auto compute_element_term = [&](size_t element) {
      const auto load_element = [&](const PackedVectors& source) {
        HalfFloats values;
        std::memcpy(&values, source.get_block(first / float_lanes) + element * float_lanes + first % float_lanes,
                    sizeof values);
        return values;
      };
      return compute_term(load_element, element);
    };
    // Four accumulators hide the latency of the additions.
    HalfFloats a{}, b{}, c{}, d{};
    size_t i = 0;
    for (; i + 4 <= vectors.get_dimension(); i += 4) {
      a += compute_element_term(i);
      b += compute_element_term(i + 1);
      c += compute_element_term(i + 2);
      d += compute_element_term(i + 3);
    }
    for (; i < vectors.get_dimension(); ++i) a += compute_element_term(i);
    const HalfFloats total = (a + b) + (c + d);
    std::memcpy(sums + first, &total, sizeof total);
  }
}

}  // namespace midad
