// Pooling.
#include "lib/nn/backends/cpu/blocks.hpp"
#include "lib/nn/backends/cpu/factories.hpp"
#include "lib/nn/backends/cpu/simd/activations.hpp"
#include "lib/nn/backends/cpu/windows.hpp"

namespace midad::neural::cpu {
namespace {

/// For windows that neither overlap nor reach into padding.
class MaxPoolKernel : public Kernel {
 public:
  MaxPoolKernel(Node& node, Shape input_shape) : Kernel(node), input_shape_(input_shape) {}

  void infer(Operands inputs, const Activations& output) const override {
    parallel_for(output.get_line_count(), [&](size_t line) {
      kernels::compute_max_pool(get_pooling(output, line), inputs[0].get_line(line), output.get_line(line));
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations &input = operands.inputs[0], &output = operands.output, &input_gradient = operands.input_gradient;
    const Extent size = node_.window.size;
    parallel_for(input.get_line_count(), [&](size_t line) {
      // Rows and columns that no window covers have a gradient of zero.
      const Size covered_width = input_shape_.height % size[0] == 0 ? output.get_width(line) * size[1] : 0;
      std::fill(input_gradient.get_column(input.line_starts[line] + covered_width), input_gradient.get_line(line + 1),
                0.0F);
      kernels::compute_max_pool_gradient(get_pooling(output, line), input.get_line(line), output.get_line(line),
                                         operands.output_gradient.get_line(line), input_gradient.get_line(line));
    });
  }

 private:
  kernels::Pooling get_pooling(const Activations& output, size_t line) const {
    return {output.get_width(line), input_shape_.height, input_shape_.channel_count, node_.window.size[0],
            node_.window.size[1]};
  }

  const Shape input_shape_;
};

class SlidingPoolKernel : public Kernel {
 public:
  explicit SlidingPoolKernel(Node& node)
      : Kernel(node),
        mode_(node.op == OpType::max_pool ? kernels::PoolMode::max
              : node.counts_padding       ? kernels::PoolMode::padded_mean
                                          : kernels::PoolMode::mean) {}

  void infer(Operands inputs, const Activations& output) const override {
    parallel_for(output.get_line_count(), [&](size_t line) {
      kernels::pool_windows(make_sliding_window(node_.window, inputs[0], output, line), mode_, inputs[0].get_line(line),
                            output.get_line(line));
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations &input = operands.inputs[0], &output = operands.output, &input_gradient = operands.input_gradient;
    const bool is_max = mode_ == kernels::PoolMode::max;
    parallel_for(output.get_line_count(), [&](size_t line) {
      std::fill(input_gradient.get_line(line), input_gradient.get_line(line + 1), 0.0F);
      kernels::add_pooling_gradient(make_sliding_window(node_.window, input, output, line), mode_,
                                    is_max ? input.get_line(line) : nullptr, is_max ? output.get_line(line) : nullptr,
                                    operands.output_gradient.get_line(line), input_gradient.get_line(line));
    });
  }

 private:
  const kernels::PoolMode mode_;
};

class WidthMeanKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    const Size size = output.shape.size();
    parallel_for(output.get_line_count(), [&](size_t line) {
      float* const mean = output.get_line(line);
      std::fill(mean, output.get_line(line + 1), 0.0F);
      const Size width = inputs[0].get_width(line);
      for (Size x = 0; x < width; ++x)
        kernels::add_arrays(mean, inputs[0].get_line(line) + x * size, size, false, mean);
      if (width > 0) divide_column(mean, width, mean);
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations& gradient = operands.input_gradient;
    parallel_for(gradient.get_line_count(), [&](size_t line) {
      for (Size x = gradient.line_starts[line]; x < gradient.line_starts[line + 1]; ++x)
        divide_column(operands.output_gradient.get_line(line), gradient.get_width(line), gradient.get_column(x));
    });
  }

 private:
  void divide_column(const float* column, Size divisor, float* result) const {
    kernels::apply_activation({ActivationType::affine, 1 / static_cast<float>(divisor)}, column, node_.shape.size(),
                              result);
  }
};

}  // namespace

std::unique_ptr<Kernel> create_pool(Node& node, Shape input_shape) {
  if (node.op == OpType::max_pool && node.window == Window{node.window.size, node.window.size})
    return std::make_unique<MaxPoolKernel>(node, input_shape);
  return std::make_unique<SlidingPoolKernel>(node);
}
std::unique_ptr<Kernel> create_width_mean(Node& node, Shape) { return std::make_unique<WidthMeanKernel>(node); }

}  // namespace midad::neural::cpu
