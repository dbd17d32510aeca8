#include "lib/nn/onnx/tensor.hpp"

namespace midad::neural {
namespace {

Integers compute_strides(const Integers& shape) {
  Integers strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1}, std::multiplies());
  return strides;
}

OnnxTensor copy_strided(const OnnxTensor& tensor, const Integers& shape, const Integers& strides) {
  OnnxTensor result{shape, std::vector<float>(static_cast<size_t>(count_elements(shape))), tensor.is_integer};
  Integers index(shape.size());
  int64_t offset = 0;
  for (float& value : result.values) {
    value = tensor.values[static_cast<size_t>(offset)];
    for (size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++index[axis] < shape[axis]) break;
      offset -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

}  // namespace

Integers OnnxTensor::to_integers() const {
  Integers integers;
  integers.reserve(values.size());
  for (const float value : values) {
    if (std::isnan(value)) throw UnsupportedOnnx("an argument that depends on the input's width is not supported");
    integers.push_back(static_cast<int64_t>(std::clamp(value, -0x1p40F, 0x1p40F)));
  }
  return integers;
}

Size count_elements(std::span<const int64_t> shape) {
  constexpr size_t max_rank = 8;
  if (shape.size() > max_rank) throw Error("a tensor has more than 8 dimensions", MIDAD_LIMIT_EXCEEDED);
  // Dimensions of 0 are skipped in the limit, so that no stride can overflow.
  Size count = 1;
  for (const int64_t size : shape) {
    if (size < 0) throw Error("a tensor has the negative dimension " + std::to_string(size));
    if (size > max_onnx_tensor_size / count)
      throw Error("a tensor has more than " + std::to_string(max_onnx_tensor_size) + " elements", MIDAD_LIMIT_EXCEEDED);
    count *= std::max<int64_t>(size, 1);
  }
  return std::ranges::contains(shape, 0) ? 0 : count;
}

size_t normalize_axis(int64_t axis, Size rank) {
  if (axis < -rank || axis >= rank)
    throw Error("the index " + std::to_string(axis) + " is out of range for a size of " + std::to_string(rank));
  return static_cast<size_t>(axis < 0 ? axis + rank : axis);
}

Integers broadcast_shapes(const Integers& a, const Integers& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Integers shape = a;
  for (size_t i = 0; i < b.size(); ++i) {
    int64_t& size = shape[a.size() - b.size() + i];
    if (size != b[i] && size != 1 && b[i] != 1) throw Error("the operands' shapes cannot be broadcast");
    if (size == 1) size = b[i];
  }
  return shape;
}

OnnxTensor make_index_tensor(const Integers& shape) {
  const Size count = count_elements(shape);
  if (count > 1 << 24) throw Error("a column has more than 16777216 values", MIDAD_LIMIT_EXCEEDED);
  OnnxTensor tensor{shape, std::vector<float>(static_cast<size_t>(count))};
  std::iota(tensor.values.begin(), tensor.values.end(), 0.0F);
  return tensor;
}

OnnxTensor reshape_tensor(OnnxTensor tensor, const Integers& shape) {
  if (count_elements(shape) != std::ssize(tensor.values)) {
    throw Error("a tensor has " + std::to_string(tensor.values.size()) + " elements instead of " +
                std::to_string(count_elements(shape)));
  }
  tensor.shape = shape;
  return tensor;
}

OnnxTensor transpose_tensor(const OnnxTensor& tensor, const Integers& order) {
  Integers axes(tensor.shape.size()), shape, strides;
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes)) throw Error("\"perm\" is no permutation of the input's axes");
  const Integers input_strides = compute_strides(tensor.shape);
  for (const int64_t axis : order) {
    shape.push_back(tensor.shape[static_cast<size_t>(axis)]);
    strides.push_back(input_strides[static_cast<size_t>(axis)]);
  }
  return copy_strided(tensor, shape, strides);
}

OnnxTensor broadcast_tensor(const OnnxTensor& tensor, const Integers& shape) {
  if (tensor.shape == shape) return tensor;
  if (broadcast_shapes(tensor.shape, shape) != shape) throw Error("the operands' shapes cannot be broadcast");
  Integers strides = compute_strides(tensor.shape);
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= tensor.shape[axis] != 1;
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  return copy_strided(tensor, shape, strides);
}

OnnxTensor gather_slices(const OnnxTensor& tensor, size_t axis, const Integers& indices) {
  OnnxTensor result{tensor.shape, {}, tensor.is_integer};
  result.shape[axis] = std::ssize(indices);
  const Size count = count_elements(result.shape), slice_size = compute_strides(tensor.shape)[axis];
  result.values.reserve(static_cast<size_t>(count));
  for (Size block = 0; std::ssize(result.values) < count; block += tensor.shape[axis] * slice_size) {
    for (const int64_t index : indices) {
      const Size offset = block + static_cast<Size>(normalize_axis(index, tensor.shape[axis])) * slice_size;
      result.values.insert(result.values.end(), tensor.values.begin() + offset,
                           tensor.values.begin() + offset + slice_size);
    }
  }
  return result;
}

OnnxTensor concatenate_tensors(const std::vector<const OnnxTensor*>& tensors, size_t axis) {
  OnnxTensor result{tensors[0]->shape, {}, tensors[0]->is_integer};
  result.shape[axis] = 0;
  for (const OnnxTensor* tensor : tensors) {
    Integers shape = tensor->shape;
    if (axis < shape.size()) shape[axis] = result.shape[axis];
    if (shape != result.shape) throw Error("the inputs' shapes differ on another axis than \"axis\"");
    result.shape[axis] += tensor->shape[axis];
  }
  const Size count = count_elements(result.shape), slice_size = compute_strides(result.shape)[axis];
  for (Size block = 0; std::ssize(result.values) < count; ++block) {
    for (const OnnxTensor* tensor : tensors) {
      const Size size = tensor->shape[axis] * slice_size;
      result.values.insert(result.values.end(), tensor->values.begin() + block * size,
                           tensor->values.begin() + (block + 1) * size);
    }
  }
  return result;
}

}  // namespace midad::neural
