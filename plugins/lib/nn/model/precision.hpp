// Converts a network's weights to a lower precision.
#pragma once

#include "lib/nn/network.hpp"

namespace midad::neural {

/// A weights record with INT8 matrices, and with each layer's input range calibrated on `sample_count` inputs.
Value convert_weights_to_int8(const Architecture& architecture, const Value& weights, size_t sample_count,
                              const std::function<Input(size_t)>& make_input);
/// A weights record with FP16 matrices.
Value convert_weights_to_fp16(const Architecture& architecture, const Value& weights);

}  // namespace midad::neural
