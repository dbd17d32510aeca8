// Row-wise operations of a Transformer: layer normalisation, and the softmax of attention.
#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

/// Weights below exp() of this become 0: they are lost in rounding, and their products would be denormal.
constexpr float min_exponent = -30;

struct Moments {
  float mean, inverse_deviation;

  Moments(const float* x, Size count, float epsilon) {
    const auto size = static_cast<float>(count);
    mean = sum_packets(count, [=]<class P>(P, Size i) { return load<P>(x + i); }) / size;
    const float squares = sum_packets(count, [=, this]<class P>(P, Size i) -> P {
      const P centered = load<P>(x + i) - mean;
      return centered * centered;
    });
    inverse_deviation = 1 / std::sqrt(squares / size + epsilon);
  }
  template <class P>
  P normalize(const float* x) const {
    return (load<P>(x) - mean) * inverse_deviation;
  }
};

}  // namespace

void normalize_rows(const Scaling& scaling, float epsilon, const float* x, float* y) {
  for (Size row = 0; row < scaling.row_count; ++row, x += scaling.channel_count, y += scaling.channel_count) {
    const Moments moments(x, scaling.channel_count, epsilon);
    for_each_packet(scaling.channel_count, [=]<class P>(P, Size c) {
      store<P>(y + c, moments.normalize<P>(x + c) * load<P>(scaling.scale + c) + load<P>(scaling.shift + c));
    });
  }
}

void compute_normalization_gradient(const Scaling& scaling, float epsilon, const float* x, float* gradient, float* sums,
                                    float* products) {
  const Size channel_count = scaling.channel_count;
  std::fill_n(sums, channel_count, 0.0F);
  std::fill_n(products, channel_count, 0.0F);
  for (Size row = 0; row < scaling.row_count; ++row, x += channel_count, gradient += channel_count) {
    const Moments moments(x, channel_count, epsilon);
    const float mean = compute_dot_product(gradient, scaling.scale, channel_count) / static_cast<float>(channel_count);
    const float slope =
        sum_packets(channel_count,
                    [=]<class P>(P, Size c) -> P {
                      return load<P>(gradient + c) * load<P>(scaling.scale + c) * moments.normalize<P>(x + c);
                    }) /
        static_cast<float>(channel_count);
    for_each_packet(channel_count, [=]<class P>(P, Size c) {
      const P y_gradient = load<P>(gradient + c), value = moments.normalize<P>(x + c);
      store<P>(sums + c, load<P>(sums + c) + y_gradient);
      store<P>(products + c, load<P>(products + c) + y_gradient * value);
      store<P>(gradient + c,
               moments.inverse_deviation * (y_gradient * load<P>(scaling.scale + c) - mean - slope * value));
    });
  }
}

void compute_attention_weights(float* scores, Size first_row, Size row_count, Size column_count, float scale,
                               float slope) {
  for (Size row = 0; row < row_count; ++row, scores += column_count) {
    for_each_packet(column_count, [=]<class P>(P, Size c) {
      const P distance = Eigen::internal::pabs(Eigen::internal::plset<P>(static_cast<float>(c - first_row - row)));
      store<P>(scores + c, scale * load<P>(scores + c) - slope * distance);
    });
    const float max_score = ConstArray(scores, column_count).maxCoeff();
    const float sum = sum_packets(column_count, [=]<class P>(P, Size c) -> P {
      const P score = load<P>(scores + c) - max_score;
      const P weight =
          score < min_exponent ? P{} : Eigen::internal::pexp(compute_max(score, broadcast<P>(min_exponent)));
      store(scores + c, weight);
      return weight;
    });
    Array(scores, column_count) *= 1 / sum;
  }
}

void compute_softmax_gradient(const float* weights, Size row_count, Size column_count, float scale, float* gradient) {
  for (Size row = 0; row < row_count; ++row, weights += column_count, gradient += column_count) {
    const float mean = compute_dot_product(weights, gradient, column_count);
    Array(gradient, column_count) = scale * ConstArray(weights, column_count) * (Array(gradient, column_count) - mean);
  }
}

}  // namespace midad::kernels
