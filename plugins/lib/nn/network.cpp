#include "lib/nn/network.hpp"

#include "lib/nn/ops/operators.hpp"
#include "lib/nn/passes/fusion.hpp"
#include "lib/nn/stored_weights.hpp"

namespace midad::neural {

Network::Network(const Architecture& architecture)
    : Network(lower_layers(architecture), architecture.min_input_width, architecture.padding_value) {}

Network::Network(Graph graph, Size min_input_width, float padding_value)
    : graph_(std::move(graph)), min_input_width_(min_input_width), padding_value_(padding_value) {
  constexpr Size max_weight_count = Size{1} << 28;
  Size weight_count = 0;
  for (const Parameter* parameter : get_parameters()) weight_count += parameter->size();
  if (weight_count > max_weight_count)
    throw Error("the network has more than " + std::to_string(max_weight_count) + " weights", MIDAD_LIMIT_EXCEEDED);
  const std::vector<NodeId> width_chain = graph_.find_width_chain(graph_.outputs[0]);
  while (graph_.compute_width(width_chain, min_input_width_) == 0) {
    if (++min_input_width_ > max_receptive_width)
      throw Error("the layers yield no frame for an input of width " + std::to_string(max_receptive_width));
  }
}

Size Network::get_frame_count(Size width) const {
  return graph_.compute_width(graph_.find_width_chain(graph_.outputs[0]), std::max(width, min_input_width_));
}

bool Network::is_auxiliary(const Node& node) const {
  return graph_.outputs.size() > 1 && &node == &graph_.nodes[graph_.outputs[1]];
}

std::vector<Parameter*> Network::get_parameters() {
  std::vector<Parameter*> parameters;
  for (Node* node : graph_.get_parameterized_nodes()) {
    for (Parameter& parameter : node->parameters) parameters.push_back(&parameter);
  }
  return parameters;
}

void Network::load_weights(const Value& weights) {
  for (Node* node : graph_.get_parameterized_nodes()) {
    if (is_auxiliary(*node)) continue;
    for (Parameter& parameter : node->parameters) load_parameter(parameter, weights);
  }
}

Value Network::get_weights() {
  Record weights;
  for (const Node* node : graph_.get_parameterized_nodes()) {
    if (is_auxiliary(*node)) continue;
    for (const Parameter& parameter : node->parameters) store_parameter(parameter, weights);
  }
  return weights;
}

NodeId Network::add_auxiliary_head() {
  const auto sequence_node = std::ranges::find_if(
      graph_.nodes, [](const Node& node) { return is_recurrent(node.op) || node.op == OpType::attention; });
  if (sequence_node == graph_.nodes.end()) return no_node;
  // The first node of a layer reads the layer's input.
  const NodeId features = std::ranges::find_if(graph_.nodes.begin() + 1, graph_.nodes.end(), [&](const Node& node) {
                            return node.layer_path[0] == sequence_node->layer_path[0];
                          })->inputs[0];
  if (features == 0) return no_node;
  Node head = make_linear(graph_, features, get_output_shape().size());
  head.layer_path = {std::numeric_limits<int>::max()};
  return graph_.outputs.emplace_back(graph_.append(std::move(head)));
}

void Network::compile_for_inference(const Value& weights) {
  if (weights) load_weights(weights);
  fuse_for_inference(graph_);
  for (Node* node : graph_.get_parameterized_nodes()) {
    if (const Value& range = weights[get_range_key(node->parameters[0])]) node->input_range = range.as<float>();
  }
  inference_order_ = graph_.find_dependencies(graph_.outputs);
  executor_ = Executor(get_cpu_backend(), graph_.nodes, inference_order_);
  executor_.pack_weights(false, [](const Node&) { return true; });
  for (Parameter* parameter : get_parameters()) {
    if (parameter->role == Parameter::Role::weight) parameter->values = std::vector<float>();
  }
}

void Network::compile_for_training(const Value& weights, const ActivationMemoryOptions& options, const Random& random) {
  if (weights) load_weights(weights);
  fuse_for_training(graph_);
  Random network_random = random.fork(0), head_random = random.fork(1);
  for (Node* node : graph_.get_parameterized_nodes()) {
    if (!weights || is_auxiliary(*node))
      initialize_parameters(*node, is_auxiliary(*node) ? head_random : network_random);
    for (Parameter& parameter : node->parameters) parameter.gradient.resize(parameter.values.size());
  }
  inference_order_ = graph_.find_dependencies(graph_.outputs);
  schedule_ = derive_gradients(graph_, options);
  executor_ = Executor(get_cpu_backend(), graph_.nodes, schedule_.order);
  executor_.pack_weights(true, [](const Node&) { return true; });
}

void Network::pack_weights() { executor_.pack_weights(true, &Node::is_trainable); }

void Network::load_batch(std::span<const Input> inputs, std::span<const NodeId> order, Workspace& workspace) const {
  std::vector<Size> widths;
  widths.reserve(inputs.size());
  for (const Input& input : inputs) {
    const Size expected_size = input.width * graph_.nodes[0].shape.size();
    if (std::ssize(input.values) != expected_size) {
      throw Error("an input has " + std::to_string(input.values.size()) + " values, but the network expects " +
                  std::to_string(expected_size));
    }
    widths.push_back(std::max(input.width, min_input_width_));
  }
  workspace.plan = MemoryPlan(graph_.nodes, order, graph_.outputs, widths);
  workspace.arena.resize(workspace.plan.get_arena_size());
  const Activations batch = executor_.get_tensor(workspace, 0);
  for (size_t i = 0; i < inputs.size(); ++i)
    std::fill(std::ranges::copy(inputs[i].values, batch.get_line(i)).out, batch.get_line(i + 1), padding_value_);
}

Activations Network::infer(std::span<const Input> inputs, const Executor::Observer& observer) const {
  thread_local Workspace workspace;
  load_batch(inputs, inference_order_, workspace);
  executor_.run_inference(workspace, inference_order_, observer);
  return executor_.get_tensor(workspace, graph_.outputs[0]);
}

void Network::forward(std::span<const Input> inputs, const Random& random) {
  load_batch(inputs, schedule_.order, workspace_);
  step_random_ = random;
  executor_.run_training(workspace_, std::span(schedule_.order).first(schedule_.forward_count), random);
}

void Network::backward() {
  executor_.run_training(workspace_, std::span(schedule_.order).subspan(schedule_.forward_count), step_random_);
}

}  // namespace midad::neural
