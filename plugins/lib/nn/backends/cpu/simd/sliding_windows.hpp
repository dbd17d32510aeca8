// Operators that slide a window over each channel of one line: depthwise convolution, and pooling of any geometry.
#pragma once

#include "lib/nn/backends/cpu/simd/kernels.hpp"

#pragma GCC visibility push(default)
namespace midad::kernels {

/// The pointers that go with it are those of the line's first column.
struct SlidingWindow {
  struct Axis {
    Size input_size, window_size, stride, padding_before;
    Size first_output, end_output;  ///< The positions to compute.
  };
  Axis y, x;  ///< `y` covers all output rows.
  Size channel_count;
};

/// `weights` are [x][y][channel].
void convolve_depthwise(const SlidingWindow& window, const float* input, const float* weights, const float* bias,
                        bool has_relu, float* output);
/// Adds to both gradients. Either may be null.
void add_depthwise_gradients(const SlidingWindow& window, const float* input, const float* weights,
                             const float* output_gradient, float* input_gradient, float* weight_gradient);

enum class PoolMode { max, mean, padded_mean };  ///< Only `padded_mean` counts the padding, as zeros.
void pool_windows(const SlidingWindow& window, PoolMode mode, const float* input, float* output);
/// Adds to `input_gradient`. Only PoolMode::max reads `input` and `output`.
void add_pooling_gradient(const SlidingWindow& window, PoolMode mode, const float* input, const float* output,
                          const float* output_gradient, float* input_gradient);

}  // namespace midad::kernels
#pragma GCC visibility pop
