#include "lib/nn/backends/cpu/simd/sliding_windows.hpp"

#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

/// The taps of one window that lie inside the input.
struct Taps {
  Size column_count, row_count;
  Size input_offset, weight_offset, input_stride, weight_stride, channel_count;

  /// Calls body(offset in the input, offset in the weights).
  template <class Body>
  [[gnu::always_inline]] void for_each(const Body& body) const {
    for (Size x = 0; x < column_count; ++x) {
      for (Size y = 0; y < row_count; ++y)
        body(input_offset + x * input_stride + y * channel_count,
             weight_offset + x * weight_stride + y * channel_count);
    }
  }
};

/// Calls body(taps, offset in the output) for each output pixel.
template <class Body>
[[gnu::flatten]] void for_each_pixel(const SlidingWindow& window, const Body& body) {
  const auto [y_axis, x_axis, channel_count] = window;
  const Size input_stride = y_axis.input_size * channel_count, weight_stride = y_axis.window_size * channel_count;
  for (Size x = x_axis.first_output; x < x_axis.end_output; ++x) {
    const Size left = x * x_axis.stride - x_axis.padding_before, first_x = std::max<Size>(0, -left);
    const Size column_count = std::min(x_axis.window_size, x_axis.input_size - left) - first_x;
    for (Size y = 0; y < y_axis.end_output; ++y) {
      const Size top = y * y_axis.stride - y_axis.padding_before, first_y = std::max<Size>(0, -top);
      body(Taps{column_count, std::min(y_axis.window_size, y_axis.input_size - top) - first_y,
                (left + first_x) * input_stride + (top + first_y) * channel_count,
                first_x * weight_stride + first_y * channel_count, input_stride, weight_stride, channel_count},
           (x * y_axis.end_output + y) * channel_count);
    }
  }
}

float get_mean_factor(const SlidingWindow& window, PoolMode mode, const Taps& taps) {
  return 1 / static_cast<float>(mode == PoolMode::padded_mean ? window.x.window_size * window.y.window_size
                                                              : taps.column_count * taps.row_count);
}

/// Convolves `Count` packets of channels together, so that their additions overlap.
template <class P, int Count>
void convolve_channels(const Taps& taps, const float* input, const float* weights, const float* bias, bool has_relu,
                       float* output) {
  constexpr Size size = std::is_same_v<P, float> ? 1 : lane_count;
  P sums[Count];
  for (int i = 0; i < Count; ++i) sums[i] = load<P>(bias + i * size);
  taps.for_each([&](Size pixel, Size tap) {
    for (int i = 0; i < Count; ++i) sums[i] += load<P>(input + pixel + i * size) * load<P>(weights + tap + i * size);
  });
  for (int i = 0; i < Count; ++i) store(output + i * size, has_relu ? compute_max(sums[i], P{}) : sums[i]);
}

}  // namespace

void convolve_depthwise(const SlidingWindow& window, const float* input, const float* weights, const float* bias,
                        bool has_relu, float* output) {
  constexpr int group_size = 6;
  for_each_pixel(window, [=](const Taps& taps, Size offset) {
    Size first = 0;
    for (; first + group_size * lane_count <= taps.channel_count; first += group_size * lane_count)
      convolve_channels<Packet, group_size>(taps, input + first, weights + first, bias + first, has_relu,
                                            output + offset + first);
    for_each_packet(taps.channel_count - first, [&]<class P>(P, Size index) {
      const Size c = first + index;
      convolve_channels<P, 1>(taps, input + c, weights + c, bias + c, has_relu, output + offset + c);
    });
  });
}

void add_depthwise_gradients(const SlidingWindow& window, const float* input, const float* weights,
                             const float* output_gradient, float* input_gradient, float* weight_gradient) {
  for_each_pixel(window, [=](const Taps& taps, Size offset) {
    const auto add_products = [&](const float* factors, float* sums) {
      for_each_packet(taps.channel_count, [&]<class P>(P, Size c) {
        store<P>(sums + c, load<P>(sums + c) + load<P>(output_gradient + offset + c) * load<P>(factors + c));
      });
    };
    taps.for_each([&](Size pixel, Size tap) {
      if (input_gradient) add_products(weights + tap, input_gradient + pixel);
      if (weight_gradient) add_products(input + pixel, weight_gradient + tap);
    });
  });
}

void pool_windows(const SlidingWindow& window, PoolMode mode, const float* input, float* output) {
  for_each_pixel(window, [=](const Taps& taps, Size offset) {
    const float factor = mode == PoolMode::max ? 1 : get_mean_factor(window, mode, taps);
    for_each_packet(taps.channel_count, [&]<class P>(P, Size c) {
      P result = broadcast<P>(mode == PoolMode::max ? -std::numeric_limits<float>::infinity() : 0);
      taps.for_each([&](Size pixel, Size) {
        const P value = load<P>(input + pixel + c);
        result = mode == PoolMode::max ? compute_max(result, value) : result + value;
      });
      store<P>(output + offset + c, result * factor);
    });
  });
}

void add_pooling_gradient(const SlidingWindow& window, PoolMode mode, const float* input, const float* output,
                          const float* output_gradient, float* input_gradient) {
  for_each_pixel(window, [=](const Taps& taps, Size offset) {
    const float factor = mode == PoolMode::max ? 1 : get_mean_factor(window, mode, taps);
    for_each_packet(taps.channel_count, [&]<class P>(P, Size c) {
      P remaining = load<P>(output_gradient + offset + c) * factor;
      taps.for_each([&](Size pixel, Size) {
        P gradient = remaining;
        if (mode == PoolMode::max) {
          gradient = load<P>(input + pixel + c) == load<P>(output + offset + c) ? remaining : P{};
          remaining -= gradient;
        }
        store<P>(input_gradient + pixel + c, load<P>(input_gradient + pixel + c) + gradient);
      });
    });
  });
}

}  // namespace midad::kernels
