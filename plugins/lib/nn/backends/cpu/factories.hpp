// The entries of the CPU back end's table.
#pragma once

#include "lib/nn/backends/backend.hpp"

namespace midad::neural::cpu {

using Factory = std::unique_ptr<Kernel>(Node& node, Shape input_shape);

Factory create_conv, create_winograd_conv, create_linear, create_recurrent, create_attention;
Factory create_batch_norm, create_layer_norm, create_pool, create_depthwise_conv, create_width_mean;
Factory create_activation, create_softmax, create_multiply, create_gather;
Factory create_relu, create_dropout, create_add, create_concat, create_gate, create_fp16_conversion;

}  // namespace midad::neural::cpu
