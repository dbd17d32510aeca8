// Elementwise functions.
#pragma once

namespace midad {

enum class ActivationType {
  identity,
  affine,        ///< alpha * x + beta
  leaky_relu,    ///< alpha * x for negative x
  clip,          ///< From alpha to beta.
  hard_sigmoid,  ///< alpha * x + beta, clipped to [0, 1].
  hard_swish,
  sigmoid,
  swish,
  tanh,
  erf,
  gelu,
  gelu_tanh,
  exp,
  log,  ///< Of at least 1e-30.
  abs,
  square,
  sqrt,
  reciprocal,
};

struct Activation {
  ActivationType type = ActivationType::identity;
  float alpha = 0, beta = 0;

  bool is_identity() const { return type == ActivationType::identity; }
};

}  // namespace midad
