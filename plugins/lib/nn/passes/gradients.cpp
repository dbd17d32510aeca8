#include "lib/nn/passes/gradients.hpp"

#include <algorithm>

#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

class BackwardBuilder {
 public:
  BackwardBuilder(Graph& graph, const ActivationMemoryOptions& options)
      : graph_(graph), options_(options), forward_(graph.find_dependencies(graph.outputs)), infos_(graph.nodes.size()) {
    for (const NodeId id : forward_) {
      Node& node = graph.nodes[id];
      // A recurrent operator saves its gates and its cells.
      if (is_recurrent(node.op)) node.state_size = node.parameters[1].size() + node.shape.size();
      infos_[id].requires_gradient = node.is_trainable();
      for (const NodeId input : node.inputs) {
        infos_[id].requires_gradient |= infos_[input].requires_gradient;
        infos_[input].is_checkpoint |= !get_traits(node.op).is_channelwise;
      }
    }
    infos_[0].is_checkpoint = true;
  }

  TrainingSchedule build() {
    TrainingSchedule schedule;
    for (const NodeId output : graph_.outputs) {
      infos_[output].gradient = graph_.append(make_elementwise(graph_, output, OpType::output_gradient));
      schedule.output_gradients.push_back(infos_[output].gradient);
    }
    for (auto id = forward_.rbegin(); id != forward_.rend(); ++id) differentiate(*id);
    for (const NodeId id : forward_) {
      schedule.order.push_back(id);
      if (infos_[id].fp16_copy != no_node) schedule.order.push_back(infos_[id].fp16_copy);
    }
    schedule.order.append_range(schedule.output_gradients);
    schedule.forward_count = schedule.order.size();
    schedule.order.append_range(backward_);
    return schedule;
  }

 private:
  /// About one node of the forward pass.
  struct NodeInfo {
    bool requires_gradient = false, is_checkpoint = false;
    NodeId gradient = no_node;  ///< The sum of the contributions so far.
    NodeId saved = no_node;     ///< Holds its output in the backward pass.
    NodeId fp16_copy = no_node;
  };

  NodeId emit(Node node) { return backward_.emplace_back(graph_.append(std::move(node))); }

  /// A node with the same storage size as `id`.
  Node make_copy(OpType op, NodeId id, std::vector<NodeId> inputs) const {
    const Node& node = graph_.nodes[id];
    return {.op = op, .inputs = std::move(inputs), .shape = node.shape, .state_size = node.state_size, .source = id};
  }

  /// Emits the nodes that restore the output of `id`, unless that was done before.
  NodeId restore_output(NodeId id) {
    NodeInfo& info = infos_[id];
    if (info.saved != no_node) return info.saved;
    if (options_.uses_checkpointing && !info.is_checkpoint) {
      std::vector<NodeId> inputs = graph_.nodes[id].inputs;
      for (NodeId& input : inputs) input = restore_output(input);
      return info.saved = emit(make_copy(OpType::recompute, id, std::move(inputs)));
    }
    if (!options_.uses_fp16) return info.saved = id;
    info.fp16_copy = graph_.append(make_copy(OpType::to_fp16, id, {id}));
    return info.saved = emit(make_copy(OpType::from_fp16, id, {info.fp16_copy}));
  }

  void differentiate(NodeId id) {
    if (!infos_[id].requires_gradient) return;
    const std::vector<NodeId> inputs = graph_.nodes[id].inputs;
    const OpTraits traits = get_traits(graph_.nodes[id].op);
    // A batch norm recomputes the mask of its ReLU from its input.
    const bool reads_output =
        traits.gradient_reads_output || (graph_.nodes[id].has_relu && graph_.nodes[id].op != OpType::batch_norm);
    std::vector<NodeId> operands{infos_[id].gradient};
    for (const NodeId input : inputs)
      operands.push_back(traits.gradient_reads_inputs ? restore_output(input) : no_node);
    // A max-pool compares its input with its output, so both must come from the same rounded checkpoint.
    const bool recomputes_output = graph_.nodes[id].op == OpType::max_pool && options_.uses_fp16 &&
                                   options_.uses_checkpointing && infos_[id].is_checkpoint;
    operands.push_back(recomputes_output ? emit(make_copy(OpType::recompute, id, {operands[1]}))
                       : reads_output    ? restore_output(id)
                                         : no_node);

    for (size_t index = 0; index < inputs.size(); ++index) {
      NodeInfo& input = infos_[inputs[index]];
      if (!input.requires_gradient && !graph_.nodes[id].is_trainable()) continue;
      const Shape shape = input.requires_gradient ? graph_.nodes[inputs[index]].shape : Shape{0, 0};
      const NodeId term =
          emit({.op = OpType::gradient, .inputs = operands, .shape = shape, .source = id, .input_index = index});
      if (!input.requires_gradient) continue;
      input.gradient = input.gradient == no_node ? term : emit({OpType::add, {input.gradient, term}, shape});
    }
  }

  Graph& graph_;
  ActivationMemoryOptions options_;
  std::vector<NodeId> forward_, backward_;
  std::vector<NodeInfo> infos_;
};

}  // namespace

TrainingSchedule derive_gradients(Graph& graph, const ActivationMemoryOptions& options) {
  return BackwardBuilder(graph, options).build();
}

}  // namespace midad::neural
