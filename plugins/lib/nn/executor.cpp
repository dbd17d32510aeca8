#include "lib/nn/executor.hpp"

#include <midad/services.hpp>

namespace midad::neural {

Executor::Executor(const Backend& backend, std::span<Node> nodes, std::span<const NodeId> order)
    : nodes_(nodes), kernels_(nodes.size()) {
  for (const NodeId id : order) {
    Node& node = nodes[id];
    if (node.op == OpType::input || node.op == OpType::output_gradient || node.op == OpType::recompute ||
        node.op == OpType::gradient)
      continue;
    kernels_[id] = backend.at(node.op)(node, nodes[node.inputs[0]].shape);
  }
}

void Executor::pack_weights(bool is_training, const std::function<bool(const Node&)>& has_changed) {
  parallel_for(kernels_.size(), [&](NodeId id) {
    if (kernels_[id] && has_changed(nodes_[id])) kernels_[id]->pack_weights(is_training);
  });
}

Activations Executor::get_view(Workspace& workspace, NodeId id, NodeId storage) const {
  const bool has_data = storage != no_node && nodes_[storage].shape.size() > 0;
  return {nodes_[id].shape, workspace.plan.get_line_starts(id),
          has_data ? workspace.arena.data() + workspace.plan.get_offset(storage) : nullptr};
}

std::vector<Activations> Executor::get_inputs(Workspace& workspace, const Node& node) const {
  std::vector<Activations> inputs;
  inputs.reserve(node.inputs.size());
  for (const NodeId input : node.inputs) inputs.push_back(get_tensor(workspace, input));
  return inputs;
}

void Executor::run_inference(Workspace& workspace, std::span<const NodeId> order, const Observer& observer) const {
  for (const NodeId id : order) {
    if (!kernels_[id]) continue;
    const std::vector<Activations> inputs = get_inputs(workspace, nodes_[id]);
    if (observer) observer(nodes_[id], inputs[0]);
    kernels_[id]->infer(inputs, get_tensor(workspace, id));
  }
}

void Executor::run_training(Workspace& workspace, std::span<const NodeId> order, const Random& random) {
  for (const NodeId id : order) {
    const Node& node = nodes_[id];
    if (node.op == OpType::gradient) run_backward(workspace, id);
    const NodeId kernel_id = node.op == OpType::recompute ? node.source : id;
    if (!kernels_[kernel_id]) continue;
    Random stream = random;
    for (const int index : nodes_[kernel_id].random_stream) stream = stream.fork(static_cast<uint64_t>(index));
    kernels_[kernel_id]->forward(get_inputs(workspace, node), get_tensor(workspace, id), stream);
  }
}

void Executor::run_backward(Workspace& workspace, NodeId id) {
  const Node &node = nodes_[id], &source = nodes_[node.source];
  std::vector<Activations> inputs(source.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = get_view(workspace, source.inputs[i], node.inputs[i + 1]);
  kernels_[node.source]->backward({.inputs = inputs,
                                   .output = get_view(workspace, node.source, node.inputs.back()),
                                   .output_gradient = get_view(workspace, node.source, node.inputs[0]),
                                   .input_gradient = get_view(workspace, source.inputs[node.input_index], id),
                                   .input_index = node.input_index});
}

}  // namespace midad::neural
