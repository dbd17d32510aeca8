#include "lib/nn/backends/cpu/factories.hpp"

namespace midad::neural {

const Backend& get_cpu_backend() {
  using namespace cpu;
  static const Backend backend{{OpType::conv, create_conv},
                               {OpType::depthwise_conv, create_depthwise_conv},
                               {OpType::linear, create_linear},
                               {OpType::lstm, create_recurrent},
                               {OpType::gru, create_recurrent},
                               {OpType::attention, create_attention},
                               {OpType::layer_norm, create_layer_norm},
                               {OpType::batch_norm, create_batch_norm},
                               {OpType::max_pool, create_pool},
                               {OpType::avg_pool, create_pool},
                               {OpType::width_mean, create_width_mean},
                               {OpType::activation, create_activation},
                               {OpType::softmax, create_softmax},
                               {OpType::multiply, create_multiply},
                               {OpType::gather, create_gather},
                               {OpType::relu, create_relu},
                               {OpType::dropout, create_dropout},
                               {OpType::add, create_add},
                               {OpType::concat, create_concat},
                               {OpType::gate, create_gate},
                               {OpType::to_fp16, create_fp16_conversion},
                               {OpType::from_fp16, create_fp16_conversion}};
  return backend;
}

}  // namespace midad::neural
