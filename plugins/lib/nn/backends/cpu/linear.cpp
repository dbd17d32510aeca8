#include "lib/nn/backends/cpu/linear.hpp"

namespace midad::neural::cpu {
namespace {

using kernels::column_block_size;

/// Also serves 1 by 1 convolutions, whose rows are pixels.
class LinearKernel : public WeightedKernel {
 public:
  using WeightedKernel::WeightedKernel;

  void infer(Operands inputs, const Activations& output) const override {
    project(inputs[0].data, output.get_pixel_count(), output.data);
  }
  void backward(const GradientOperands& operands) override {
    backpropagate_projection(operands.inputs[0].data, operands.output.data, operands.output.get_pixel_count(),
                             operands.output_gradient.data, operands.input_gradient.data);
  }
};

}  // namespace

float get_int16_gain(float range, Size depth) {
  return range > 0 && depth % 2 == 0 && depth >= 16 ? kernels::max_int16_level / range : 0;
}

void PackedMatrix::pack(kernels::MatrixView matrix, Size row_count, Size column_count, float input_range) {
  row_count_ = row_count;
  column_count_ = column_count;
  int16_gain_ = get_int16_gain(input_range, row_count);
  is_int8_ = int16_gain_ > 0 && kernels::supports_int8(row_count);
  float* const packed = values_.resize(kernels::get_packed_size(row_count, column_count));
  for_each_block(column_count, 4 * column_block_size, [&](Size first, Size count) {
    kernels::pack_matrix(matrix.get_submatrix(0, first), row_count, count, packed + first * row_count);
  });
  if (int16_gain_ == 0) return;
  const Buffer float_values = std::exchange(values_, {});
  values_.resize(kernels::get_packed_size(row_count / (is_int8_ ? 4 : 2), column_count));
  if (is_int8_) {
    scales_.resize(kernels::get_int8_scale_count(row_count, column_count));
    kernels::quantize_weights_int8(packed, row_count, column_count, values_.data(), scales_.data());
  } else {
    scales_.resize(kernels::get_packed_size(1, column_count));
    kernels::quantize_weights_int16(packed, row_count, column_count, int16_gain_, values_.data(), scales_.data());
  }
}

void PackedMatrix::multiply(const float* left, Size count, float* result, const float* bias, bool has_relu) const {
  kernels::Gemm gemm{count, column_count_, row_count_, bias, false, has_relu};
  if (int16_gain_ > 0) {
    thread_local Buffer scratch;
    gemm.depth /= is_int8_ ? 4 : 2;
    gemm.column_scales = scales_.data();
    float* const quantized = scratch.resize(count * (gemm.depth + 1));
    if (is_int8_) {
      float* const row_scales = quantized + count * gemm.depth;
      kernels::quantize_rows_int8(left, count, row_count_, quantized, row_scales);
      gemm.row_scales = row_scales;
    } else {
      kernels::quantize_int16(left, count * row_count_, int16_gain_, quantized);
    }
    left = quantized;
  }
  kernels::multiply_matrices({left, gemm.depth}, values_.data(), result, column_count_, gemm);
}

void compute_weight_gradient(kernels::MatrixView x, kernels::MatrixView gradient, Size row_count, Size input_size,
                             Size output_size, float* result) {
  constexpr Size min_task_count = 8, row_block_size = 128;
  // Tasks are blocks of columns. If there are few, the rows are split too, and the partial sums are added in order.
  const Size column_block_count = count_blocks(output_size, column_block_size), size = input_size * output_size;
  const Size rows_per_part = row_block_size * count_blocks(count_blocks(row_count, row_block_size),
                                                           count_blocks(min_task_count, column_block_count));
  const Size part_count = count_blocks(row_count, rows_per_part);
  thread_local Buffer partial_sum_buffer;
  float* const partial_sums = partial_sum_buffer.resize((part_count - 1) * size);
  for_each_block(part_count * column_block_count, 1, [&](Size task, Size) {
    const Size part = task / column_block_count, column = task % column_block_count * column_block_size;
    const Size column_count = std::min(column_block_size, output_size - column), begin = part * rows_per_part,
               end = std::min(row_count, begin + rows_per_part);
    thread_local Buffer panel;
    panel.resize(kernels::get_packed_size(row_block_size, column_count));
    for (Size row = begin; row < end; row += row_block_size) {
      const Size depth = std::min(row_block_size, end - row);
      kernels::pack_matrix(gradient.get_submatrix(row, column), depth, column_count, panel.data());
      kernels::multiply_matrices(x.get_submatrix(row, 0).transpose(), panel.data(),
                                 (part == 0 ? result : partial_sums + (part - 1) * size) + column, output_size,
                                 {input_size, column_count, depth, nullptr, row > begin});
    }
  });
  for (Size part = 1; part < part_count; ++part)
    kernels::add_arrays(result, partial_sums + (part - 1) * size, size, false, result);
}

WeightedKernel::WeightedKernel(Node& node)
    : Kernel(node),
      weights_(node.parameters[0]),
      bias_(node.parameters[1]),
      output_size_(weights_.shape.back()),
      input_size_(weights_.size() / output_size_) {}

void WeightedKernel::pack_weights(bool is_training) {
  const kernels::MatrixView matrix{weights_.values.data(), output_size_};
  packed_.pack(matrix, input_size_, output_size_, node_.input_range);
  if (is_training) packed_transpose_.pack(matrix.transpose(), output_size_, input_size_);
}

void WeightedKernel::project(const float* x, Size row_count, float* y) const {
  for_each_block(row_count, packed_.get_block_size(), [&](Size first, Size count) {
    packed_.multiply(x + first * input_size_, count, y + first * output_size_, bias_.values.data(), node_.has_relu);
    apply_fused_activation(y + first * output_size_, count * output_size_);
  });
}

void WeightedKernel::backpropagate_bias(const float* y, Size row_count, float* y_gradient) {
  const ChannelSums total =
      sum_channels(row_count, output_size_, [&](Size first, Size count, float* sums, float* squares) {
        float* const gradient = y_gradient + first * output_size_;
        if (node_.has_relu)
          kernels::compute_relu_gradient(y + first * output_size_, gradient, count * output_size_, gradient);
        kernels::compute_channel_moments(gradient, count, output_size_, sums, squares);
      });
  bias_.gradient.assign(total.sums.begin(), total.sums.end());
}

void WeightedKernel::backpropagate_projection(const float* x, const float* y, Size row_count, float* y_gradient,
                                              float* x_gradient) {
  backpropagate_bias(y, row_count, y_gradient);
  if (weights_.is_trainable()) {
    compute_weight_gradient({x, input_size_}, {y_gradient, output_size_}, row_count, input_size_, output_size_,
                            weights_.gradient.data());
  }
  if (!x_gradient) return;
  for_each_block(row_count, packed_.get_block_size(), [&](Size first, Size count) {
    packed_transpose_.multiply(y_gradient + first * output_size_, count, x_gradient + first * input_size_);
  });
}

std::unique_ptr<Kernel> create_linear(Node& node, Shape) { return std::make_unique<LinearKernel>(node); }

}  // namespace midad::neural::cpu
