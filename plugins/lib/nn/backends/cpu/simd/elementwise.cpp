// Pooling, batch normalisation, element-wise operators and the weight update.
#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

/// Calls body(P, for_each_input, output_index) for every window and channel. for_each_input(visit) calls
/// visit(input_index) for each position in the window.
template <class Body>
[[gnu::flatten]] void for_each_window(const Pooling& pooling, const Body& body) {
  const Size column_count = pooling.column_count, height = pooling.height, channel_count = pooling.channel_count;
  const auto visit_windows = [&](auto window_height, auto window_width) {
    const Size row_count = height / window_height;
    for (Size x = 0; x < column_count; ++x) {
      for (Size y = 0; y < row_count; ++y) {
        const Size input_index = (x * window_width * height + y * window_height) * channel_count,
                   output_index = (x * row_count + y) * channel_count;
        for_each_packet(channel_count, [&](auto packet, Size c) {
          const auto for_each_input = [&](const auto& visit) {
            for (Size dx = 0; dx < window_width; ++dx) {
              for (Size dy = 0; dy < window_height; ++dy) visit(input_index + c + (dx * height + dy) * channel_count);
            }
          };
          body(packet, for_each_input, output_index + c);
        });
      }
    }
  };
  // Constant window sizes let the compiler unroll the loops.
  constexpr std::integral_constant<Size, 1> one;
  constexpr std::integral_constant<Size, 2> two;
  if (pooling.window_height == 2 && pooling.window_width == 2) return visit_windows(two, two);
  if (pooling.window_height == 2 && pooling.window_width == 1) return visit_windows(two, one);
  pooling.window_width == 1 ? visit_windows(pooling.window_height, one)
                            : visit_windows(pooling.window_height, pooling.window_width);
}

template <class P>
P mask_gradient(const Scaling& scaling, Size channel, const P& x, const P& gradient) {
  if (!scaling.has_relu) return gradient;
  return load<P>(scaling.scale + channel) * x + load<P>(scaling.shift + channel) > P{} ? gradient : P{};
}

}  // namespace

void compute_max_pool(const Pooling& pooling, const float* input, float* output) {
  for_each_window(pooling, [=]<class P>(P, const auto& for_each_input, Size output_index) {
    P best = broadcast<P>(-std::numeric_limits<float>::infinity());
    for_each_input([&](Size index) { best = compute_max(best, load<P>(input + index)); });
    store(output + output_index, best);
  });
}

void compute_max_pool_gradient(const Pooling& pooling, const float* input, const float* output,
                               const float* output_gradient, float* input_gradient) {
  for_each_window(pooling, [=]<class P>(P, const auto& for_each_input, Size output_index) {
    const P best = load<P>(output + output_index);
    P remaining = load<P>(output_gradient + output_index);
    for_each_input([&](Size index) {
      const P gradient = load<P>(input + index) == best ? remaining : P{};
      store(input_gradient + index, gradient);
      remaining -= gradient;
    });
  });
}

void scale_channels(const Scaling& scaling, const float* x, float* y) {
  const auto [row_count, channel_count, scale, shift, has_relu] = scaling;
  for (Size row = 0; row < row_count; ++row, x += channel_count, y += channel_count) {
    for_each_packet(channel_count, [=, scale = scale, shift = shift, has_relu = has_relu]<class P>(P, Size c) {
      const P value = load<P>(scale + c) * load<P>(x + c) + load<P>(shift + c);
      store(y + c, has_relu ? compute_max(value, P{}) : value);
    });
  }
}

void compute_channel_moments(const float* x, Size row_count, Size channel_count, float* sums, float* squares) {
  sum_scaling_gradients({row_count, channel_count, nullptr, nullptr, false}, x, x, sums, squares);
}

void sum_scaling_gradients(const Scaling& scaling, const float* x, const float* gradient, float* sums,
                           float* products) {
  constexpr Size row_block_size = 32;
  std::fill_n(sums, scaling.channel_count, 0.0F);
  std::fill_n(products, scaling.channel_count, 0.0F);
  for (Size first = 0; first < scaling.row_count; first += row_block_size) {
    for_each_packet(scaling.channel_count, [&]<class P>(P, Size c) {
      P sum{}, product{};
      for (Size row = first; row < std::min(first + row_block_size, scaling.row_count); ++row) {
        const P value = load<P>(x + row * scaling.channel_count + c);
        const P masked = mask_gradient(scaling, c, value, load<P>(gradient + row * scaling.channel_count + c));
        sum += masked;
        product += masked * value;
      }
      store<P>(sums + c, load<P>(sums + c) + sum);
      store<P>(products + c, load<P>(products + c) + product);
    });
  }
}

void compute_scaling_gradient(const Scaling& scaling, const float* x, const float* gradient, const float* slope,
                              const float* offset, float* result) {
  for (Size index = 0; index < scaling.row_count * scaling.channel_count; index += scaling.channel_count) {
    for_each_packet(scaling.channel_count, [=]<class P>(P, Size c) {
      const P value = load<P>(x + index + c), masked = mask_gradient(scaling, c, value, load<P>(gradient + index + c));
      store<P>(result + index + c,
               load<P>(scaling.scale + c) * masked + load<P>(slope + c) * value + load<P>(offset + c));
    });
  }
}

void compute_relu_gradient(const float* output, const float* gradient, Size count, float* result) {
  for_each_packet(count, [=]<class P>(P, Size i) {
    store<P>(result + i, load<P>(output + i) > P{} ? load<P>(gradient + i) : P{});
  });
}

void add_arrays(const float* a, const float* b, Size count, bool has_relu, float* sum) {
  for_each_packet(count, [=]<class P>(P, Size i) {
    const P value = load<P>(a + i) + load<P>(b + i);
    store(sum + i, has_relu ? compute_max(value, P{}) : value);
  });
}

void copy_rows(const float* source, Size source_stride, Size row_count, Size column_count, float* destination,
               Size destination_stride) {
  for (Size row = 0; row < row_count; ++row, source += source_stride, destination += destination_stride)
    for_each_packet(column_count, [=]<class P>(P, Size c) { store(destination + c, load<P>(source + c)); });
}

void apply_gate(const float* x, const float* logits, Size row_count, Size channel_count, float* y) {
  for (Size row = 0; row < row_count; ++row, x += channel_count, y += channel_count) {
    const float factor = compute_sigmoid(logits[row]);
    for_each_packet(channel_count, [=]<class P>(P, Size c) { store<P>(y + c, factor * load<P>(x + c)); });
  }
}

void compute_gate_gradient(const float* x, const float* logits, const float* y_gradient, Size row_count,
                           Size channel_count, float* logit_gradient) {
  for (Size row = 0; row < row_count; ++row, x += channel_count, y_gradient += channel_count) {
    const float factor = compute_sigmoid(logits[row]);
    logit_gradient[row] = factor * (1 - factor) * compute_dot_product(x, y_gradient, channel_count);
  }
}

// Eigen 3.4 converts one value at a time.
void convert_to_fp16(const float* values, Size count, void* halves) {
  auto* const destination = static_cast<Eigen::half*>(halves);
  Size i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8)
    _mm_storeu_si128(reinterpret_cast<__m128i*>(destination + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(values + i), _MM_FROUND_TO_NEAREST_INT));
#endif
  for (; i < count; ++i) destination[i] = Eigen::half(values[i]);
}

void convert_from_fp16(const void* halves, Size count, float* values) {
  const auto* const source = static_cast<const Eigen::half*>(halves);
  Size i = 0;
#ifdef __F16C__
  for (; i + 8 <= count; i += 8)
    _mm256_storeu_ps(values + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source + i))));
#endif
  for (; i < count; ++i) values[i] = static_cast<float>(source[i]);
}

void update_weights(const UpdateRule& rule, float* weights, const float* gradient, float* first_moments,
                    float* second_moments, Size count) {
  // Moments that decay towards zero would become denormal, which some processors handle a hundred times slower.
  constexpr float min_moment = 1e-30F;
  for (Size i = 0; i < count; ++i) {
    const float g = rule.gradient_scale * gradient[i] + rule.coupled_decay * weights[i];
    first_moments[i] = rule.first_decay * first_moments[i] + rule.first_gain * g + min_moment;
    second_moments[i] = rule.second_decay * second_moments[i] + (1 - rule.second_decay) * g * g + min_moment;
    weights[i] = rule.weight_scale * weights[i] -
                 rule.rate * first_moments[i] / (std::sqrt(rule.second_scale * second_moments[i]) + rule.epsilon);
  }
}

double sum_squares(const float* values, Size count) { return compute_dot_product(values, values, count); }

}  // namespace midad::kernels
