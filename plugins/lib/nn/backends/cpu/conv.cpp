// Convolution of any size, stride and padding, as a matrix product with the patches.
#include "lib/nn/backends/cpu/conv.hpp"

namespace midad::neural::cpu {
namespace {

class GemmConvKernel : public ConvKernel {
 public:
  GemmConvKernel(Node& node, Shape input_shape)
      : ConvKernel(node, input_shape),
        padded_column_size_((node.window.padding_before[0] + input_shape.height + node.window.padding_after[0]) *
                            input_shape.channel_count) {
    for (Size x = 0; x < node.window.size[1]; ++x) {
      for (Size i = 0; i < node.window.size[0] * input_shape.channel_count; ++i)
        patch_offsets_.push_back(x * padded_column_size_ + i);
    }
  }

  void pack_weights(bool is_training) override {
    // Quantising small patches costs more than integer products save.
    constexpr Size min_integer_patch_size = 64;
    if (input_size_ < min_integer_patch_size) node_.input_range = 0;
    ConvKernel::pack_weights(is_training);
  }

  void infer(Operands inputs, const Activations& output) const override {
    const Activations& input = inputs[0];
    const Size height = unpooled_height_;
    const Size block_size =
        12 * std::max(streaming_block_size / (12 * height * std::max(input_size_, output_size_)), 16 / height + 1);
    parallel_for(input.get_line_count(), [&](size_t line) {
      for_each_block(node_.window.count_positions(1, input.get_width(line)), block_size, [&](Size first, Size count) {
        write_columns(output, line, first, count, [&](float* result) {
          if (node_.input_range == 0) return convolve_indirectly(input, line, first, count, result);
          thread_local Buffer patches;
          unfold_patches(input, line, first, count, patches.resize(count * height * input_size_));
          project(patches.data(), count * height, result);
        });
      });
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations &input = operands.inputs[0], &output = operands.output, &input_gradient = operands.input_gradient;
    thread_local Buffer patch_buffer;
    float* const patches = patch_buffer.resize(output.get_pixel_count() * input_size_);
    const auto get_patches = [&](size_t line) {
      return patches + output.line_starts[line] * unpooled_height_ * input_size_;
    };
    if (weights_.is_trainable()) {
      parallel_for(input.get_line_count(),
                   [&](size_t line) { unfold_patches(input, line, 0, output.get_width(line), get_patches(line)); });
    }
    // The gradient of the patches overwrites them.
    backpropagate_projection(patches, output.data, output.get_pixel_count(), operands.output_gradient.data,
                             input_gradient.data ? patches : nullptr);
    if (!input_gradient.data) return;
    parallel_for(input.get_line_count(), [&](size_t line) {
      float *const image = input_gradient.get_line(line), *const gradient = get_patches(line);
      std::fill(image, input_gradient.get_line(line + 1), 0.0F);
      for_each_run(input.get_width(line), 0, output.get_width(line), [&](Size pixel, Size patch, Size count) {
        std::transform(gradient + patch, gradient + patch + count, image + pixel, image + pixel, std::plus());
      });
    });
  }

 private:
  /// Computes `count` output columns from a padded copy of their input, which the product reads through
  /// `patch_offsets_`.
  void convolve_indirectly(const Activations& input, size_t line, Size first, Size count, float* result) const {
    const Window& window = node_.window;
    const Size left = first * window.stride[1] - window.padding_before[1],
               width = (count - 1) * window.stride[1] + window.size[1];
    const Size begin = std::max<Size>(left, 0), end = std::min(left + width, input.get_width(line));
    const Size channel_count = input_shape_.channel_count, column_size = input_shape_.size();
    thread_local Buffer buffer;
    float* const padded = buffer.resize(width * padded_column_size_);
    std::fill_n(padded, width * padded_column_size_, 0.0F);
    if (begin < end) {
      kernels::copy_rows(input.get_line(line) + begin * column_size, column_size, end - begin, column_size,
                         padded + (begin - left) * padded_column_size_ + window.padding_before[0] * channel_count,
                         padded_column_size_);
    }
    const kernels::Gemm gemm{.row_count = count,
                             .column_count = output_size_,
                             .depth = input_size_,
                             .bias = bias_.values.data(),
                             .has_relu = node_.has_relu,
                             .column_offsets = patch_offsets_.data()};
    for (Size y = 0; y < unpooled_height_; ++y) {
      kernels::multiply_matrices(
          {padded + y * window.stride[0] * channel_count, window.stride[1] * padded_column_size_}, packed_.get_values(),
          result + y * output_size_, unpooled_height_ * output_size_, gemm);
    }
    apply_fused_activation(result, count * unpooled_height_ * output_size_);
  }

  /// Calls body(offset in the line, offset in the patches, length) for each contiguous run of input values in the
  /// patches of `count` output columns, from column `first` of a line of `width`.
  template <class Body>
  void for_each_run(Size width, Size first, Size count, const Body& body) const {
    const Extent size = node_.window.size, stride = node_.window.stride, padding = node_.window.padding_before;
    const Size channel_count = input_shape_.channel_count, height = input_shape_.height, row_count = unpooled_height_,
               patch_size = input_size_;
    for (Size column = 0; column < count; ++column) {
      const Size left = (first + column) * stride[1] - padding[1];
      for (Size x = std::max<Size>(0, -left); x < std::min(size[1], width - left); ++x) {
        Size patch = column * row_count * patch_size + x * size[0] * channel_count;
        for (Size y = 0, top = -padding[0]; y < row_count; ++y, top += stride[0], patch += patch_size) {
          const Size first_row = std::max<Size>(0, -top);
          const Size length = (std::min(size[0], height - top) - first_row) * channel_count;
          if (length > 0)
            body(((left + x) * height + top + first_row) * channel_count, patch + first_row * channel_count, length);
        }
      }
    }
  }

  void unfold_patches(const Activations& input, size_t line, Size first, Size count, float* patches) const {
    if (node_.window.padding_before != Extent{} || node_.window.padding_after != Extent{})
      std::fill_n(patches, count * unpooled_height_ * input_size_, 0.0F);
    const float* const image = input.get_line(line);
    for_each_run(input.get_width(line), first, count, [=](Size pixel, Size patch, Size length) {
      // The runs of a single-channel input are too short to amortise a call of memcpy.
      if (length == 3) return static_cast<void>(__builtin_memcpy(patches + patch, image + pixel, 3 * sizeof(float)));
      if (length == 4) return static_cast<void>(__builtin_memcpy(patches + patch, image + pixel, 4 * sizeof(float)));
      std::copy_n(image + pixel, length, patches + patch);
    });
  }

  const Size padded_column_size_;
  std::vector<Size> patch_offsets_;  ///< Of each value of a patch, in the padded input.
};

}  // namespace

std::unique_ptr<Kernel> create_conv(Node& node, Shape input_shape) {
  if (node.window == Window{} && node.pool_size == Extent{1, 1}) return create_linear(node, input_shape);
  // With few channels or rows, Winograd's transforms cost more than they save.
  if (node.window == Window{{3, 3}, {1, 1}, {1, 1}, {1, 1}} && input_shape.channel_count >= 8 &&
      input_shape.height >= 2)
    return create_winograd_conv(node, input_shape);
  return std::make_unique<GemmConvKernel>(node, input_shape);
}

}  // namespace midad::neural::cpu
