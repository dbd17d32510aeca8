// The operators without parameters that work on each column alone.
#include <cmath>

#include "lib/nn/backends/cpu/blocks.hpp"
#include "lib/nn/backends/cpu/factories.hpp"
#include "lib/nn/backends/cpu/simd/activations.hpp"

namespace midad::neural::cpu {
namespace {

void backpropagate_relu(const GradientOperands& operands) {
  for_each_block(operands.output.size(), streaming_block_size, [&](Size first, Size count) {
    kernels::compute_relu_gradient(operands.output.data + first, operands.output_gradient.data + first, count,
                                   operands.input_gradient.data + first);
  });
}

void copy_tensor(const Activations& source, const Activations& destination) {
  if (source.data != destination.data) std::copy_n(source.data, source.size(), destination.data);
}

/// Replaces the gradient of `output` by that of its logits.
void backpropagate_log_softmax(const Activations& output, float* gradient) {
  const Size size = output.shape.channel_count;
  for (Size row = 0; row < output.size(); row += size) {
    const float sum = std::accumulate(gradient + row, gradient + row + size, 0.0F);
    for (Size i = row; i < row + size; ++i) gradient[i] -= sum * std::exp(output.data[i]);
  }
}

class ReluKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    std::transform(inputs[0].data, inputs[0].data + output.size(), output.data,
                   [](float x) { return std::max(x, 0.0F); });
  }
  void backward(const GradientOperands& operands) override { backpropagate_relu(operands); }
};

class ActivationKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    for_each_block(output.size(), streaming_block_size, [&](Size first, Size count) {
      kernels::apply_activation(node_.activation, inputs[0].data + first, count, output.data + first);
    });
  }
  void backward(const GradientOperands& operands) override {
    for_each_block(operands.output.size(), streaming_block_size, [&](Size first, Size count) {
      kernels::compute_activation_gradient(node_.activation, operands.inputs[0].data + first,
                                           operands.output_gradient.data + first, count,
                                           operands.input_gradient.data + first);
    });
  }
};

/// A log-softmax if the node has the activation `log`.
class SoftmaxKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    if (!node_.activation.is_identity())
      return kernels::compute_log_softmax(inputs[0].data, output.data, output.get_pixel_count(),
                                          output.shape.channel_count);
    copy_tensor(inputs[0], output);
    kernels::compute_attention_weights(output.data, 0, output.get_pixel_count(), output.shape.channel_count, 1, 0);
  }
  void backward(const GradientOperands& operands) override {
    const Activations& output = operands.output;
    copy_tensor(operands.output_gradient, operands.input_gradient);
    if (!node_.activation.is_identity()) return backpropagate_log_softmax(output, operands.input_gradient.data);
    kernels::compute_softmax_gradient(output.data, output.get_pixel_count(), output.shape.channel_count, 1,
                                      operands.input_gradient.data);
  }
};

class DropoutKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override { copy_tensor(inputs[0], output); }
  void forward(Operands inputs, const Activations& output, Random random) override {
    random_ = random;
    apply_mask(inputs[0], output);
  }
  void backward(const GradientOperands& operands) override {
    apply_mask(operands.output_gradient, operands.input_gradient);
  }

 private:
  /// The mask is a function of `random_`, with 8 random bits for each element.
  void apply_mask(const Activations& source, const Activations& destination) const {
    const auto threshold = static_cast<uint64_t>(std::lround(node_.dropout_rate * 256));
    const std::array<float, 2> factors{0, 256 / static_cast<float>(256 - threshold)};
    for_each_block(source.size(), streaming_block_size, [&](Size first, Size count) {
      Random random = random_.fork(static_cast<uint64_t>(first));
      const float* x = source.data + first;
      float* y = destination.data + first;
      uint64_t bits = 0;
      for (Size i = 0; i < count; ++i, bits >>= 8) {
        if (i % 8 == 0) bits = random.bits();
        y[i] = x[i] * factors[(bits & 255) >= threshold];
      }
    });
  }

  Random random_{0};
};

class AddKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    for_each_block(output.size(), streaming_block_size, [&](Size first, Size count) {
      kernels::add_arrays(inputs[0].data + first, inputs[1].data + first, count, node_.has_relu, output.data + first);
    });
  }
  void backward(const GradientOperands& operands) override {
    node_.has_relu ? backpropagate_relu(operands) : copy_tensor(operands.output_gradient, operands.input_gradient);
  }
};

class MultiplyKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    for_each_column(output, [&](Size x, Size factor_x) {
      kernels::multiply_arrays(inputs[0].get_column(x), inputs[1].get_column(factor_x), output.shape.size(), false,
                               output.get_column(x));
    });
  }
  void backward(const GradientOperands& operands) override {
    const Activations &gradient = operands.output_gradient, &result = operands.input_gradient;
    if (operands.input_index == 0) return infer(std::array{gradient, operands.inputs[1]}, result);
    std::fill_n(result.data, result.size(), 0.0F);
    for_each_column(gradient, [&](Size x, Size factor_x) {
      kernels::multiply_arrays(gradient.get_column(x), operands.inputs[0].get_column(x), result.shape.size(), true,
                               result.get_column(factor_x));
    });
  }

 private:
  /// Calls body(column, column of the second input). One thread visits all columns of a line.
  template <class Body>
  void for_each_column(const Activations& tensor, const Body& body) const {
    parallel_for(tensor.get_line_count(), [&](size_t line) {
      for (Size x = tensor.line_starts[line]; x < tensor.line_starts[line + 1]; ++x)
        body(x, node_.is_broadcast ? static_cast<Size>(line) : x);
    });
  }
};

class GatherKernel : public Kernel {
 public:
  explicit GatherKernel(Node& node) : Kernel(node) {
    for (const Size index : node.indices) {
      if (runs_.empty() || runs_.back().first + runs_.back().length != index) runs_.push_back({index, 0});
      ++runs_.back().length;
    }
  }

  void infer(Operands inputs, const Activations& output) const override {
    for_each_run(inputs[0], output, [](const float* source, float* destination, Size length) {
      length == 1 ? void(*destination = *source) : void(std::copy_n(source, length, destination));
    });
  }
  void backward(const GradientOperands& operands) override {
    std::fill_n(operands.input_gradient.data, operands.input_gradient.size(), 0.0F);
    for_each_run(operands.input_gradient, operands.output_gradient,
                 [](float* sums, const float* gradient, Size length) {
                   std::transform(sums, sums + length, gradient, sums, std::plus());
                 });
  }

 private:
  /// Consecutive values of an input column.
  struct Run {
    Size first, length;
  };

  /// Calls body(values in the input, values in the output, length).
  template <class Body>
  void for_each_run(const Activations& input, const Activations& output, const Body& body) const {
    const Size size = std::ssize(node_.indices);
    for_each_block(input.get_column_count(), streaming_block_size / size, [&](Size first, Size count) {
      float* position = output.data + first * size;
      for (Size x = first; x < first + count; ++x) {
        for (const Run& run : runs_)
          body(input.get_column(x) + run.first, std::exchange(position, position + run.length), run.length);
      }
    });
  }

  std::vector<Run> runs_;
};

class ConcatKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    const Size stride = output.shape.channel_count;
    for_each_block(output.get_pixel_count(), streaming_block_size / stride, [&](Size first, Size count) {
      float* destination = output.data + first * stride;
      for (const Activations& input : inputs) {
        const Size channel_count = input.shape.channel_count;
        kernels::copy_rows(input.data + first * channel_count, channel_count, count, channel_count, destination,
                           stride);
        destination += channel_count;
      }
    });
  }
  void backward(const GradientOperands& operands) override {
    const float* source = operands.output_gradient.data;
    for (const Activations& input : operands.inputs.first(operands.input_index)) source += input.shape.channel_count;
    const Size channel_count = operands.input_gradient.shape.channel_count;
    kernels::copy_rows(source, node_.shape.channel_count, operands.output.get_pixel_count(), channel_count,
                       operands.input_gradient.data, channel_count);
  }
};

class GateKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    kernels::apply_gate(inputs[0].data, inputs[1].data, output.get_pixel_count(), output.shape.channel_count,
                        output.data);
  }
  void backward(const GradientOperands& operands) override {
    const Activations& gradient = operands.output_gradient;
    if (operands.input_index == 0) return infer(std::array{gradient, operands.inputs[1]}, operands.input_gradient);
    kernels::compute_gate_gradient(operands.inputs[0].data, operands.inputs[1].data, gradient.data,
                                   gradient.get_pixel_count(), gradient.shape.channel_count,
                                   operands.input_gradient.data);
  }
};

/// Converts a tensor together with its saved state.
class Fp16ConversionKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    const Size count = output.size() + output.get_column_count() * node_.state_size;
    node_.op == OpType::to_fp16 ? kernels::convert_to_fp16(inputs[0].data, count, output.data)
                                : kernels::convert_from_fp16(inputs[0].data, count, output.data);
  }
  void backward(const GradientOperands&) override { std::unreachable(); }
};

}  // namespace

std::unique_ptr<Kernel> create_relu(Node& node, Shape) { return std::make_unique<ReluKernel>(node); }
std::unique_ptr<Kernel> create_activation(Node& node, Shape) { return std::make_unique<ActivationKernel>(node); }
std::unique_ptr<Kernel> create_softmax(Node& node, Shape) { return std::make_unique<SoftmaxKernel>(node); }
std::unique_ptr<Kernel> create_multiply(Node& node, Shape) { return std::make_unique<MultiplyKernel>(node); }
std::unique_ptr<Kernel> create_gather(Node& node, Shape) { return std::make_unique<GatherKernel>(node); }
std::unique_ptr<Kernel> create_dropout(Node& node, Shape) { return std::make_unique<DropoutKernel>(node); }
std::unique_ptr<Kernel> create_add(Node& node, Shape) { return std::make_unique<AddKernel>(node); }
std::unique_ptr<Kernel> create_concat(Node& node, Shape) { return std::make_unique<ConcatKernel>(node); }
std::unique_ptr<Kernel> create_gate(Node& node, Shape) { return std::make_unique<GateKernel>(node); }
std::unique_ptr<Kernel> create_fp16_conversion(Node& node, Shape) {
  return std::make_unique<Fp16ConversionKernel>(node);
}

}  // namespace midad::neural::cpu
