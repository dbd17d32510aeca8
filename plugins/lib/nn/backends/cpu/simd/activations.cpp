#include "lib/nn/backends/cpu/simd/activations.hpp"

#include <unsupported/Eigen/SpecialFunctions>

#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

using namespace Eigen::internal;

struct ValueAndSlope {
  Packet value, slope;
};

/// Calls visit(function), where function(x) returns a ValueAndSlope. The compiler removes the half that is not used.
template <class Visit>
[[gnu::always_inline]] inline void visit_function(const Activation& activation, const Visit& visit) {
  using Result = ValueAndSlope;
  constexpr float sqrt_half = 0.70710678F, erf_slope = 1.12837917F;
  const Packet alpha = broadcast<Packet>(activation.alpha), beta = broadcast<Packet>(activation.beta), zero{},
               one = broadcast<Packet>(1);
  const auto clip = [=](Packet x, Packet lower, Packet upper) {
    return Result{pmin(pmax(x, lower), upper), ((x > lower) & (x < upper)) ? one : zero};
  };
  const auto compute_gaussian = [](Packet x) { return pexp(pmax<Packet>(-x * x, broadcast<Packet>(-60))); };
  switch (activation.type) {
    case ActivationType::identity:
      return visit([=](Packet x) { return Result{x, one}; });
    case ActivationType::affine:
      return visit([=](Packet x) { return Result{alpha * x + beta, alpha}; });
    case ActivationType::leaky_relu:
      return visit([=](Packet x) { return Result{x < zero ? alpha * x : x, x < zero ? alpha : one}; });
    case ActivationType::clip:
      return visit([=](Packet x) { return clip(x, alpha, beta); });
    case ActivationType::hard_sigmoid:
      return visit([=](Packet x) {
        const Result gate = clip(alpha * x + beta, zero, one);
        return Result{gate.value, alpha * gate.slope};
      });
    case ActivationType::hard_swish:
      return visit([=](Packet x) {
        const Result gate = clip(x * (1.0F / 6) + 0.5F, zero, one);
        return Result{x * gate.value, gate.value + x * gate.slope * (1.0F / 6)};
      });
    case ActivationType::sigmoid:
      return visit([=](Packet x) {
        const Packet gate = compute_sigmoid(x);
        return Result{gate, gate * (1.0F - gate)};
      });
    case ActivationType::swish:
      return visit([=](Packet x) {
        const Packet gate = compute_sigmoid(x);
        return Result{x * gate, gate + x * gate * (1.0F - gate)};
      });
    case ActivationType::tanh:
      return visit([=](Packet x) {
        const Packet y = compute_tanh(x);
        return Result{y, 1.0F - y * y};
      });
    case ActivationType::erf:
      return visit([=](Packet x) { return Result{generic_fast_erf_float(x), erf_slope * compute_gaussian(x)}; });
    case ActivationType::gelu:
      return visit([=](Packet x) {
        const Packet z = sqrt_half * x, gate = 0.5F + 0.5F * generic_fast_erf_float(z);
        return Result{x * gate, gate + 0.5F * erf_slope * z * compute_gaussian(z)};
      });
    case ActivationType::gelu_tanh:
      return visit([=](Packet x) {
        constexpr float linear = 2 * sqrt_half * erf_slope, cubic = 0.044715F * linear;
        const Packet gate = compute_sigmoid<Packet>(x * (linear + cubic * x * x));
        return Result{x * gate, gate + x * gate * (1.0F - gate) * (linear + 3 * cubic * x * x)};
      });
    case ActivationType::exp:
      return visit([=](Packet x) { return Result{pexp(x), pexp(x)}; });
    case ActivationType::log:
      return visit([=](Packet x) {
        const Packet positive = pmax(x, broadcast<Packet>(1e-30F));
        return Result{plog(positive), 1.0F / positive};
      });
    case ActivationType::abs:
      return visit([=](Packet x) { return Result{pabs(x), x < zero ? -one : one}; });
    case ActivationType::square:
      return visit([=](Packet x) { return Result{x * x, 2.0F * x}; });
    case ActivationType::sqrt:
      return visit([=](Packet x) { return Result{psqrt(x), 0.5F / psqrt(x)}; });
    case ActivationType::reciprocal:
      return visit([=](Packet x) { return Result{1.0F / x, -1.0F / (x * x)}; });
  }
}

/// Calls run(a, b, size, result) for all full packets, and again for the remainder in padded buffers, so that
/// every element takes the same instructions.
template <class Run>
void run_on_packets(const float* a, const float* b, Size count, float* result, const Run& run) {
  const Size remainder = count % lane_count, first = count - remainder;
  run(a, b, first, result);
  if (remainder == 0) return;
  float buffers[2][lane_count] = {};
  std::copy_n(a + first, remainder, buffers[0]);
  std::copy_n(b + first, remainder, buffers[1]);
  run(buffers[0], buffers[1], lane_count, buffers[0]);
  std::copy_n(buffers[0], remainder, result + first);
}

[[gnu::flatten, gnu::noinline]] void evaluate_packets(const Activation& activation, const float* x, Size count,
                                                      float* y) {
  visit_function(activation, [=](const auto& function) {
    for (Size i = 0; i < count; i += lane_count) store(y + i, function(load<Packet>(x + i)).value);
  });
}

[[gnu::flatten, gnu::noinline]] void differentiate_packets(const Activation& activation, const float* x,
                                                           const float* y_gradient, Size count, float* x_gradient) {
  visit_function(activation, [=](const auto& function) {
    for (Size i = 0; i < count; i += lane_count)
      store<Packet>(x_gradient + i, load<Packet>(y_gradient + i) * function(load<Packet>(x + i)).slope);
  });
}

}  // namespace

void apply_activation(const Activation& activation, const float* x, Size count, float* y) {
  run_on_packets(x, x, count, y, [&](const float* input, const float*, Size size, float* result) {
    evaluate_packets(activation, input, size, result);
  });
}

void compute_activation_gradient(const Activation& activation, const float* x, const float* y_gradient, Size count,
                                 float* x_gradient) {
  run_on_packets(x, y_gradient, count, x_gradient,
                 [&](const float* input, const float* gradient, Size size, float* result) {
                   differentiate_packets(activation, input, gradient, size, result);
                 });
}

void multiply_arrays(const float* a, const float* b, Size count, bool accumulate, float* result) {
  for_each_packet(count, [=]<class P>(P, Size i) {
    store<P>(result + i,
             accumulate ? load<P>(result + i) + load<P>(a + i) * load<P>(b + i) : load<P>(a + i) * load<P>(b + i));
  });
}

}  // namespace midad::kernels
