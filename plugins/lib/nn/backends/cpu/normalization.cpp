// Batch normalisation and layer normalisation.
#include <cmath>

#include "lib/nn/backends/cpu/blocks.hpp"
#include "lib/nn/backends/cpu/factories.hpp"
#include "lib/nn/backends/cpu/simd/kernels.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural::cpu {
namespace {

class BatchNormKernel : public Kernel {
 public:
  explicit BatchNormKernel(Node& node)
      : Kernel(node),
        channel_count_(node.shape.channel_count),
        gain_(node.parameters[0]),
        bias_(node.parameters[1]),
        running_mean_(node.parameters[2].values),
        running_variance_(node.parameters[3].values) {}

  void pack_weights(bool) override {
    mean_ = running_mean_;
    variance_ = running_variance_;
    affine_ = compute_batch_norm_affine(node_, mean_, variance_);
  }

  void infer(Operands inputs, const Activations& output) const override {
    for_each_row_block(output, [&](const kernels::Scaling& scaling, Size offset) {
      kernels::scale_channels(scaling, inputs[0].data + offset, output.data + offset);
    });
  }

  void forward(Operands inputs, const Activations& output, Random) override {
    if (!node_.has_frozen_statistics) compute_batch_statistics(inputs[0]);
    infer(inputs, output);
  }

  void backward(const GradientOperands& operands) override {
    constexpr float momentum = 0.05F;
    const Activations& input = operands.inputs[0];
    const float *x = input.data, *gradient = operands.output_gradient.data;
    const ChannelSums total = sum_channels(
        input.get_pixel_count(), channel_count_, [&](Size first, Size count, float* sums, float* products) {
          const Size offset = first * channel_count_;
          kernels::sum_scaling_gradients(get_scaling(count), x + offset, gradient + offset, sums, products);
        });
    const auto pixel_count = static_cast<float>(input.get_pixel_count());
    std::vector<float> slopes(mean_.size()), intercepts(mean_.size());
    for (size_t c = 0; c < mean_.size(); ++c) {
      const float inverse_deviation = affine_.inverse_deviation[c], scale = affine_.scale[c];
      bias_.gradient[c] = static_cast<float>(total.sums[c]);
      gain_.gradient[c] = static_cast<float>(total.products[c] - mean_[c] * total.sums[c]) * inverse_deviation;
      if (node_.has_frozen_statistics) continue;
      // The running statistics are updated here, since `forward` must be idempotent.
      if (std::isfinite(mean_[c] + variance_[c])) {
        running_mean_[c] += momentum * (mean_[c] - running_mean_[c]);
        running_variance_[c] += momentum * (variance_[c] - running_variance_[c]);
      }
      slopes[c] = -scale * inverse_deviation * gain_.gradient[c] / pixel_count;
      intercepts[c] = -scale * bias_.gradient[c] / pixel_count - slopes[c] * mean_[c];
    }
    if (!operands.input_gradient.data) return;
    for_each_row_block(input, [&](const kernels::Scaling& scaling, Size offset) {
      kernels::compute_scaling_gradient(scaling, x + offset, gradient + offset, slopes.data(), intercepts.data(),
                                        operands.input_gradient.data + offset);
    });
  }

 private:
  kernels::Scaling get_scaling(Size row_count) const {
    return {row_count, channel_count_, affine_.scale.data(), affine_.shift.data(), node_.has_relu};
  }

  template <class Body>
  void for_each_row_block(const Activations& tensor, const Body& body) const {
    for_each_block(tensor.get_pixel_count(), streaming_block_size / channel_count_,
                   [&](Size first, Size count) { body(get_scaling(count), first * channel_count_); });
  }

  void compute_batch_statistics(const Activations& input) {
    const ChannelSums moments =
        sum_channels(input.get_pixel_count(), channel_count_, [&](Size first, Size count, float* sums, float* squares) {
          kernels::compute_channel_moments(input.data + first * channel_count_, count, channel_count_, sums, squares);
        });
    const auto pixel_count = static_cast<double>(input.get_pixel_count());
    for (size_t c = 0; c < mean_.size(); ++c) {
      const double mean = moments.sums[c] / pixel_count;
      mean_[c] = static_cast<float>(mean);
      variance_[c] = static_cast<float>(std::max(0.0, moments.products[c] / pixel_count - mean * mean));
    }
    affine_ = compute_batch_norm_affine(node_, mean_, variance_);
  }

  const Size channel_count_;
  Parameter &gain_, &bias_;
  std::vector<float>&running_mean_, &running_variance_;
  std::vector<float> mean_, variance_;  ///< The statistics of `affine_`.
  ChannelAffine affine_;
};

class LayerNormKernel : public Kernel {
 public:
  using Kernel::Kernel;

  void infer(Operands inputs, const Activations& output) const override {
    const Size size = output.shape.channel_count;
    for_each_block(output.get_pixel_count(), streaming_block_size / size, [&](Size first, Size count) {
      kernels::normalize_rows(get_scaling(count), node_.epsilon, inputs[0].data + first * size,
                              output.data + first * size);
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations& gradient = operands.output_gradient;
    const Size size = gradient.shape.channel_count;
    const ChannelSums total =
        sum_channels(gradient.get_pixel_count(), size, [&](Size first, Size count, float* sums, float* products) {
          kernels::compute_normalization_gradient(get_scaling(count), node_.epsilon,
                                                  operands.inputs[0].data + first * size, gradient.data + first * size,
                                                  sums, products);
        });
    node_.parameters[0].gradient.assign(total.products.begin(), total.products.end());
    node_.parameters[1].gradient.assign(total.sums.begin(), total.sums.end());
    float* const input_gradient = operands.input_gradient.data;
    if (input_gradient && input_gradient != gradient.data) std::copy_n(gradient.data, gradient.size(), input_gradient);
  }

 private:
  kernels::Scaling get_scaling(Size row_count) const {
    return {row_count, node_.shape.channel_count, node_.parameters[0].values.data(), node_.parameters[1].values.data(),
            false};
  }
};

}  // namespace

std::unique_ptr<Kernel> create_batch_norm(Node& node, Shape) { return std::make_unique<BatchNormKernel>(node); }
std::unique_ptr<Kernel> create_layer_norm(Node& node, Shape) { return std::make_unique<LayerNormKernel>(node); }

}  // namespace midad::neural::cpu
