#include "lib/nn/passes/fusion.hpp"

#include <algorithm>
#include <cmath>

#include "lib/nn/backends/cpu/simd/activations.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

// Each of these returns true if `producer` now computes the output of `node`.

bool fuse_relu(Node& producer, const Node& node) {
  if (node.op != OpType::relu || !get_traits(producer.op).can_fuse_relu || !producer.activation.is_identity())
    return false;
  producer.has_relu = true;
  return true;
}

bool fuse_max_pool(Node& producer, const Node& node) {
  // A convolution pools strips of a multiple of this many columns.
  constexpr Size strip_alignment = 4;
  const Extent size = node.window.size;
  if (node.op != OpType::max_pool || producer.op != OpType::conv || producer.pool_size != Extent{1, 1} ||
      node.window != Window{size, size} || strip_alignment % size[1] != 0)
    return false;
  producer.pool_size = size;
  producer.shape = node.shape;
  return true;
}

bool fuse_activation(Node& producer, const Node& node) {
  if (node.op != OpType::activation || !get_traits(producer.op).has_weights || is_recurrent(producer.op) ||
      !producer.activation.is_identity() || producer.pool_size != Extent{1, 1})
    return false;
  producer.activation = node.activation;
  return true;
}

/// The first parameter of `producer` is a factor with the channels as its last axis, and the second a bias.
bool fold_affine(Node& producer, const Node& node) {
  const bool is_scalar = node.op == OpType::activation && node.activation.type == ActivationType::affine;
  if ((node.op != OpType::batch_norm && !is_scalar) || producer.parameters.empty() || is_recurrent(producer.op) ||
      producer.has_relu || !producer.activation.is_identity())
    return false;
  const auto channel_count = static_cast<size_t>(node.shape.channel_count);
  const auto [_, scale, shift] =
      is_scalar ? ChannelAffine{{},
                                std::vector(channel_count, node.activation.alpha),
                                std::vector(channel_count, node.activation.beta)}
                : compute_batch_norm_affine(node, node.parameters[2].values, node.parameters[3].values);
  // Only a positive factor commutes with a maximum.
  if (producer.pool_size != Extent{1, 1} && !(std::ranges::min(scale) > 0)) return false;
  std::vector<float>&weights = producer.parameters[0].values, &bias = producer.parameters[1].values;
  for (size_t row = 0; row < weights.size(); row += scale.size()) {
    for (size_t c = 0; c < scale.size(); ++c) weights[row + c] *= scale[c];
  }
  for (size_t c = 0; c < scale.size(); ++c) bias[c] = bias[c] * scale[c] + shift[c];
  return true;
}

void fuse_nodes(Graph& graph, std::initializer_list<bool (*)(Node&, const Node&)> rules, bool removes_dropout) {
  for (NodeId id = 1; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    if (node.inputs.size() != 1) continue;
    const NodeId input = node.inputs[0];
    const bool is_identity = node.op == OpType::dropout && (removes_dropout || node.dropout_rate == 0);
    const auto apply_rule = [&](const auto rule) { return rule(graph.nodes[input], node); };
    if (is_identity || (graph.find_only_consumer(input) == id && std::ranges::any_of(rules, apply_rule)))
      graph.replace_node(id, input);
  }
}

/// A node's output as an elementwise function of the node `base`, sampled at fixed points.
struct SampledFunction {
  NodeId base = no_node;
  std::array<float, 96> values{};

  /// The identity, densely from -4.7 to 4.8, and at a few large values.
  explicit SampledFunction(NodeId id) : base(id) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = (0.1F * static_cast<float>(i) - 4.7F) * (i % 12 == 0 ? 200 : 1);
  }
  void apply(const Activation& activation) {
    kernels::apply_activation(activation, values.data(), std::ssize(values), values.data());
  }
  bool equals_activation(ActivationType type) const {
    SampledFunction expected(base);
    expected.apply({type});
    return std::ranges::equal(values, expected.values,
                              [](float a, float b) { return std::abs(a - b) < 1e-5F * (1 + std::abs(b)); });
  }
};

/// Exporters decompose the gated activations in many ways, so they are recognised by their values.
void recognize_activations(Graph& graph) {
  using enum ActivationType;
  std::vector<SampledFunction> functions;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    Node& node = graph.nodes[id];
    const bool is_binary = (node.op == OpType::add || node.op == OpType::multiply) && !node.is_broadcast &&
                           functions[node.inputs[0]].base == functions[node.inputs[1]].base;
    SampledFunction function =
        is_binary || node.op == OpType::activation ? functions[node.inputs[0]] : SampledFunction(id);
    if (node.op == OpType::activation) function.apply(node.activation);
    for (size_t i = 0; is_binary && i < function.values.size(); ++i) {
      const float other = functions[node.inputs[1]].values[i];
      function.values[i] = node.op == OpType::add ? function.values[i] + other : function.values[i] * other;
    }
    for (const ActivationType type : {gelu, gelu_tanh, swish, hard_swish}) {
      if (function.base == id || !function.equals_activation(type)) continue;
      node = make_elementwise(graph, function.base, OpType::activation);
      node.activation = {type};
    }
    // Only the base of a decomposed activation has several consumers.
    functions.push_back(graph.find_only_consumer(id) == no_node ? SampledFunction(id) : function);
  }
}

}  // namespace

void fuse_for_training(Graph& graph) { fuse_nodes(graph, {fuse_relu}, false); }
void fuse_for_inference(Graph& graph) {
  fuse_nodes(graph, {fuse_relu, fuse_max_pool, fold_affine, fuse_activation}, true);
}

void simplify_imported_graph(Graph& graph) {
  recognize_activations(graph);
  graph.remove_unused_nodes();
  fuse_nodes(graph, {fold_affine}, true);
  graph.remove_unused_nodes();
}

}  // namespace midad::neural
