// Products with a weight matrix, on which the linear, convolution and recurrent kernels are built.
#pragma once

#include "lib/nn/backends/cpu/blocks.hpp"
#include "lib/nn/backends/cpu/buffer.hpp"
#include "lib/nn/backends/cpu/factories.hpp"
#include "lib/nn/backends/cpu/simd/activations.hpp"

namespace midad::neural::cpu {

/// The factor that maps inputs within `range` to INT16; 0 if a product of this depth should use FP32.
float get_int16_gain(float range, Size depth);

/// The right operand of matrix products.
class PackedMatrix {
 public:
  /// If `input_range` is not 0, it bounds the left operand, and products use integers.
  void pack(kernels::MatrixView matrix, Size row_count, Size column_count, float input_range = 0);
  /// result = `count` rows of `left` times this matrix, on the calling thread.
  void multiply(const float* left, Size count, float* result, const float* bias = nullptr, bool has_relu = false) const;
  /// The rows of the left operand in one parallel task.
  Size get_block_size() const { return 24 * std::clamp<Size>((1 << 17) / (row_count_ * column_count_), 4, 64); }
  const float* get_values() const { return values_.data(); }

 private:
  Buffer values_, scales_;
  Size row_count_ = 0, column_count_ = 0;
  float int16_gain_ = 0;
  bool is_int8_ = false;
};

/// result (input_size by output_size) = the transpose of `x` times `gradient`. Both have `row_count` rows.
void compute_weight_gradient(kernels::MatrixView x, kernels::MatrixView gradient, Size row_count, Size input_size,
                             Size output_size, float* result);

/// The base of the kernels of operators with weights and a bias.
class WeightedKernel : public Kernel {
 public:
  explicit WeightedKernel(Node& node);
  void pack_weights(bool is_training) override;

 protected:
  /// Maps `row_count` rows of input_size_ values to rows of output_size_ values.
  void project(const float* x, Size row_count, float* y) const;
  void apply_fused_activation(float* y, Size count) const {
    if (!node_.activation.is_identity()) kernels::apply_activation(node_.activation, y, count, y);
  }
  /// Masks `y_gradient` by the fused ReLU, and sets the gradient of the bias.
  void backpropagate_bias(const float* y, Size row_count, float* y_gradient);
  /// `x_gradient` may be null, or alias `x`.
  void backpropagate_projection(const float* x, const float* y, Size row_count, float* y_gradient, float* x_gradient);

  Parameter &weights_, &bias_;
  const Size output_size_, input_size_;
  PackedMatrix packed_;

 private:
  PackedMatrix packed_transpose_;
};

}  // namespace midad::neural::cpu
