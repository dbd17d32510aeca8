// Dense row-major tensors for ONNX import: constants, and maps of element indices.
#pragma once

#include <cstdint>
#include <midad/value.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

using Integers = std::vector<int64_t>;

inline constexpr Size max_onnx_tensor_size = Size{1} << 28;

/// A valid model that the importer cannot convert.
struct UnsupportedOnnx : Error {
  using Error::Error;
};

/// Integers are stored as floats too, which is exact up to 2^24. NaN stands for a size that depends on the width.
struct OnnxTensor {
  Integers shape;
  std::vector<float> values;
  bool is_integer = false;

  Size get_rank() const { return std::ssize(shape); }
  /// Saturates. Throws UnsupportedOnnx for NaN.
  Integers to_integers() const;
};

/// Throws if a dimension is negative, or if the rank or the product exceeds its limit.
Size count_elements(std::span<const int64_t> shape);
/// Counts a negative axis from the end. Throws if it is out of range.
size_t normalize_axis(int64_t axis, Size rank);
/// The shape that both broadcast to.
Integers broadcast_shapes(const Integers& a, const Integers& b);

/// The values 0, 1, 2 and so on.
OnnxTensor make_index_tensor(const Integers& shape);
/// Throws if the element counts differ.
OnnxTensor reshape_tensor(OnnxTensor tensor, const Integers& shape);
OnnxTensor transpose_tensor(const OnnxTensor& tensor, const Integers& order);
OnnxTensor broadcast_tensor(const OnnxTensor& tensor, const Integers& shape);
/// Selects `indices` along `axis`. A negative index counts from the end.
OnnxTensor gather_slices(const OnnxTensor& tensor, size_t axis, const Integers& indices);
OnnxTensor concatenate_tensors(const std::vector<const OnnxTensor*>& tensors, size_t axis);

}  // namespace midad::neural
