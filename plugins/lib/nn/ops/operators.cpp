#include "lib/nn/ops/operators.hpp"

#include <cmath>
#include <midad/value.hpp>

namespace midad::neural {
namespace {

using enum Parameter::Role;

std::vector<Parameter> make_weights_and_bias(const std::vector<int64_t>& shape) {
  return {{"weights", weight, shape}, {"bias", bias, {shape.back()}}};
}

Node make_windowed(OpType op, const Graph& graph, NodeId input, Size channel_count, const Window& window) {
  const Size height = graph.nodes[input].shape.height;
  Node node{.op = op, .inputs = {input}, .shape = {window.count_positions(0, height), channel_count}, .window = window};
  if (node.shape.height < 1) {
    throw Error("the input height " + std::to_string(height) + " is less than the window height " +
                std::to_string(window.size[0]));
  }
  return node;
}

}  // namespace

OpTraits get_traits(OpType op) {
  using enum OpType;
  switch (op) {
    case conv:
    case depthwise_conv:
    case linear:
      return {.has_weights = true, .can_fuse_relu = true, .gradient_reads_inputs = true};
    case lstm:
    case gru:
      return {.has_weights = true, .gradient_reads_inputs = true, .gradient_reads_output = true};
    case attention:
    case gate:
    case multiply:
      return {.gradient_reads_inputs = true};
    case layer_norm:
      return {.is_gradient_in_place = true, .gradient_reads_inputs = true};
    case batch_norm:
      return {.is_channelwise = true,
              .is_in_place = true,
              .is_gradient_in_place = true,
              .can_fuse_relu = true,
              .gradient_reads_inputs = true};
    case max_pool:
      return {.is_channelwise = true, .gradient_reads_inputs = true, .gradient_reads_output = true};
    case relu:
      return {.is_channelwise = true, .is_in_place = true, .is_gradient_in_place = true, .gradient_reads_output = true};
    case activation:
      return {.is_channelwise = true, .is_in_place = true, .is_gradient_in_place = true, .gradient_reads_inputs = true};
    case softmax:
      return {.is_in_place = true, .is_gradient_in_place = true, .gradient_reads_output = true};
    case dropout:
      return {.is_channelwise = true, .is_in_place = true, .is_gradient_in_place = true};
    case add:
      return {.is_in_place = true, .is_gradient_in_place = true, .can_fuse_relu = true};
    default:
      return {};
  }
}

Node make_conv(const Graph& graph, NodeId input, Size filter_count, const Window& window) {
  Node node = make_windowed(OpType::conv, graph, input, filter_count, window);
  node.parameters =
      make_weights_and_bias({window.size[1], window.size[0], graph.nodes[input].shape.channel_count, filter_count});
  return node;
}

Node make_depthwise_conv(const Graph& graph, NodeId input, const Window& window) {
  Node node = make_pool(graph, input, OpType::depthwise_conv, window);
  node.parameters = make_weights_and_bias({window.size[1], window.size[0], 1, node.shape.channel_count});
  return node;
}

Node make_pool(const Graph& graph, NodeId input, OpType op, const Window& window) {
  return make_windowed(op, graph, input, graph.nodes[input].shape.channel_count, window);
}

Node make_linear(const Graph& graph, NodeId input, Size unit_count) {
  return {
      OpType::linear, {input}, {1, unit_count}, make_weights_and_bias({graph.nodes[input].shape.size(), unit_count})};
}

Node make_recurrent(const Graph& graph, NodeId input, OpType op, Size unit_count) {
  const Size gate_size = (op == OpType::lstm ? 4 : 3) * unit_count;
  Node node{op, {input}, {1, 2 * unit_count}, make_weights_and_bias({graph.nodes[input].shape.size(), 2 * gate_size})};
  node.parameters.push_back({"recurrent", weight, {2, unit_count, gate_size}});
  return node;
}

Node make_attention(const Graph& graph, NodeId input, Size head_count) {
  const Size size = graph.nodes[input].shape.size();
  if (size % (3 * head_count) != 0)
    throw Error("the input size " + std::to_string(size) + " must be a multiple of 3 times \"heads\"");
  Node node{OpType::attention, {input}, {1, size / 3}};
  const Size head_size = size / (3 * head_count);
  node.attention_scale = 1 / std::sqrt(static_cast<float>(head_size));
  for (Size head = 0; head < head_count; ++head)
    node.attention_slopes.push_back(std::exp2(-1 - 6 * static_cast<float>(head) / static_cast<float>(head_count)));
  return node;
}

Node make_layer_norm(const Graph& graph, NodeId input, Size row_count) {
  const Size size = graph.nodes[input].shape.size() / row_count;
  return {OpType::layer_norm, {input}, {row_count, size}, {{"gain", bias, {size}}, {"bias", bias, {size}}}};
}

Node make_batch_norm(const Graph& graph, NodeId input) {
  Node node = make_elementwise(graph, input, OpType::batch_norm);
  const std::vector<int64_t> shape{node.shape.channel_count};
  node.parameters = {
      {"gain", bias, shape}, {"bias", bias, shape}, {"mean", statistic, shape}, {"variance", statistic, shape}};
  return node;
}

Node make_elementwise(const Graph& graph, NodeId input, OpType op) { return {op, {input}, graph.nodes[input].shape}; }

Node make_gather(NodeId input, std::vector<Size> indices, Shape shape) {
  return {.op = OpType::gather, .inputs = {input}, .shape = shape, .indices = std::move(indices)};
}

Node make_join(const Graph& graph, const std::vector<NodeId>& inputs, OpType op) {
  if (inputs.empty()) throw Error("\"branches\" is empty");
  Node node{op, inputs, graph.nodes[inputs[0]].shape};
  for (const NodeId input : std::span(inputs).subspan(1)) {
    const Shape shape = graph.nodes[input].shape;
    if (shape.height != node.shape.height) throw Error("the branches must have the same height and width");
    if (op == OpType::concat) node.shape.channel_count += shape.channel_count;
  }
  return node;
}

void initialize_parameters(Node& node, Random& random) {
  for (Parameter& parameter : node.parameters) {
    const bool is_factor = parameter.name.ends_with("gain") || parameter.name.ends_with("variance");
    parameter.values.assign(static_cast<size_t>(parameter.size()), is_factor ? 1 : 0);
    if (parameter.role != weight) continue;
    const double limit = parameter.name.ends_with("recurrent")
                             ? 1 / std::sqrt(static_cast<double>(parameter.shape[1]))
                             : std::sqrt((node.has_relu ? 6.0 : 3.0) * static_cast<double>(parameter.shape.back()) /
                                         static_cast<double>(parameter.size()));
    for (float& value : parameter.values) value = static_cast<float>(random.uniform(-limit, limit));
  }
}

ChannelAffine compute_batch_norm_affine(const Node& node, std::span<const float> mean,
                                        std::span<const float> variance) {
  ChannelAffine affine;
  for (size_t c = 0; c < mean.size(); ++c) {
    affine.inverse_deviation.push_back(1 / std::sqrt(variance[c] + node.epsilon));
    affine.scale.push_back(node.parameters[0].values[c] * affine.inverse_deviation[c]);
    affine.shift.push_back(node.parameters[1].values[c] - affine.scale[c] * mean[c]);
  }
  return affine;
}

}  // namespace midad::neural
