// Convolution of each channel with its own filter.
#include "lib/nn/backends/cpu/linear.hpp"
#include "lib/nn/backends/cpu/windows.hpp"

namespace midad::neural::cpu {
namespace {

class DepthwiseConvKernel : public WeightedKernel {
 public:
  using WeightedKernel::WeightedKernel;

  void pack_weights(bool) override { taps_ = weights_.values; }

  void infer(Operands inputs, const Activations& output) const override {
    const Size column_size = output.shape.size();
    parallel_for(output.get_line_count(), [&](size_t line) {
      for_each_block(output.get_width(line), 4 * streaming_block_size / column_size, [&](Size first, Size count) {
        kernels::SlidingWindow window = make_sliding_window(node_.window, inputs[0], output, line);
        window.x.first_output = first;
        window.x.end_output = first + count;
        kernels::convolve_depthwise(window, inputs[0].get_line(line), taps_.data(), bias_.values.data(), node_.has_relu,
                                    output.get_line(line));
        apply_fused_activation(output.get_line(line) + first * column_size, count * column_size);
      });
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations &input = operands.inputs[0], &gradient = operands.output_gradient,
                      &input_gradient = operands.input_gradient;
    backpropagate_bias(operands.output.data, gradient.get_pixel_count(), gradient.data);
    const size_t size = weights_.is_trainable() ? taps_.size() : 0;
    std::vector<std::vector<float>> partial_gradients(input.get_line_count(), std::vector<float>(size));
    parallel_for(input.get_line_count(), [&](size_t line) {
      if (input_gradient.data) std::fill(input_gradient.get_line(line), input_gradient.get_line(line + 1), 0.0F);
      kernels::add_depthwise_gradients(make_sliding_window(node_.window, input, gradient, line), input.get_line(line),
                                       taps_.data(), gradient.get_line(line),
                                       input_gradient.data ? input_gradient.get_line(line) : nullptr,
                                       size > 0 ? partial_gradients[line].data() : nullptr);
    });
    std::ranges::fill(weights_.gradient, 0.0F);
    for (const std::vector<float>& part : partial_gradients)
      kernels::add_arrays(part.data(), weights_.gradient.data(), std::ssize(part), false, weights_.gradient.data());
  }

 private:
  std::vector<float> taps_;
};

}  // namespace

std::unique_ptr<Kernel> create_depthwise_conv(Node& node, Shape) { return std::make_unique<DepthwiseConvKernel>(node); }

}  // namespace midad::neural::cpu
