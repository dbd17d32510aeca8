// Elementwise functions and their gradients. An element's result does not depend on its position.
#pragma once

#include "lib/nn/backends/cpu/simd/kernels.hpp"
#include "lib/nn/graph/activation.hpp"

#pragma GCC visibility push(default)
namespace midad::kernels {

void apply_activation(const Activation& activation, const float* x, Size count, float* y);
void compute_activation_gradient(const Activation& activation, const float* x, const float* y_gradient, Size count,
                                 float* x_gradient);
/// result = a * b, or result += a * b.
void multiply_arrays(const float* a, const float* b, Size count, bool accumulate, float* result);

}  // namespace midad::kernels
#pragma GCC visibility pop
