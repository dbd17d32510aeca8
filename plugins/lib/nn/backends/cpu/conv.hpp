// The base of the convolution kernels.
#pragma once

#include "lib/nn/backends/cpu/linear.hpp"

namespace midad::neural::cpu {

class ConvKernel : public WeightedKernel {
 public:
  ConvKernel(Node& node, Shape input_shape)
      : WeightedKernel(node),
        input_shape_(input_shape),
        unpooled_height_(node.window.count_positions(0, input_shape.height)) {}

 protected:
  /// Calls compute(destination) for `count` unpooled columns of a line, from column `first`, a multiple of 4. A fused
  /// max-pool reads them from a strip in the cache, so that the unpooled tensor is never stored.
  template <class Compute>
  void write_columns(const Activations& output, size_t line, Size first, Size count, const Compute& compute) const {
    const auto [pool_height, pool_width] = node_.pool_size;
    float* const result = output.get_column(output.line_starts[line] + first / pool_width);
    if (pool_height * pool_width == 1) return compute(result);
    thread_local Buffer strip;
    compute(strip.resize(count * unpooled_height_ * output_size_));
    kernels::compute_max_pool({count / pool_width, unpooled_height_, output_size_, pool_height, pool_width},
                              strip.data(), result);
  }

  const Shape input_shape_;
  const Size unpooled_height_;
};

}  // namespace midad::neural::cpu
