#include "lib/nn/graph/graph.hpp"

#include <algorithm>

namespace midad::neural {

Size Window::count_positions(size_t axis, Size length) const {
  const Size last_start = length + padding_before[axis] + padding_after[axis] - size[axis];
  return length == 0 || last_start < 0 ? 0 : last_start / stride[axis] + 1;
}

bool Node::is_trainable() const { return std::ranges::any_of(parameters, &Parameter::is_trainable); }

Size Node::get_output_width(Size input_width) const {
  constexpr Size saturated_width = Size{1} << 40;
  if (op == OpType::width_mean) return input_width > 0;
  return std::min(window.count_positions(1, input_width) / pool_size[1] * width_factor, saturated_width);
}

NodeId Graph::append(Node node) {
  nodes.push_back(std::move(node));
  return nodes.size() - 1;
}

void Graph::replace_node(NodeId id, NodeId replacement) {
  for (Node& node : nodes) std::ranges::replace(node.inputs, id, replacement);
  std::ranges::replace(outputs, id, replacement);
  nodes[id].inputs.clear();
}

NodeId Graph::find_only_consumer(NodeId id) const {
  NodeId consumer = no_node;
  Size read_count = std::ranges::count(outputs, id);
  for (NodeId other = id + 1; other < nodes.size(); ++other) {
    const Size count = std::ranges::count(nodes[other].inputs, id);
    if (count > 0) consumer = other;
    read_count += count;
  }
  return read_count == 1 ? consumer : no_node;
}

std::vector<NodeId> Graph::find_dependencies(std::span<const NodeId> roots) const {
  std::vector<bool> is_required(nodes.size());
  for (const NodeId root : roots) is_required[root] = true;
  std::vector<NodeId> order;
  for (NodeId id = nodes.size(); id-- > 0;) {
    if (!is_required[id]) continue;
    order.push_back(id);
    for (const NodeId input : nodes[id].inputs) is_required[input] = true;
  }
  std::ranges::reverse(order);
  return order;
}

void Graph::remove_unused_nodes() {
  std::vector<NodeId> new_ids(nodes.size());
  std::vector<Node> remaining;
  for (const NodeId id : find_dependencies(outputs)) {
    new_ids[id] = remaining.size();
    for (NodeId& input : remaining.emplace_back(std::move(nodes[id])).inputs) input = new_ids[input];
  }
  for (NodeId& output : outputs) output = new_ids[output];
  nodes = std::move(remaining);
}

std::vector<Node*> Graph::get_parameterized_nodes() {
  std::vector<Node*> result;
  for (Node& node : nodes) {
    if (!node.parameters.empty()) result.push_back(&node);
  }
  std::ranges::sort(result, {}, &Node::layer_path);
  return result;
}

std::vector<NodeId> Graph::find_width_chain(NodeId id) const {
  std::vector<NodeId> chain;
  for (; id != 0; id = nodes[id].inputs[0]) {
    if (nodes[id].get_output_width(max_receptive_width) != max_receptive_width) chain.push_back(id);
  }
  std::ranges::reverse(chain);
  return chain;
}

Size Graph::compute_width(std::span<const NodeId> width_chain, Size input_width) const {
  return std::ranges::fold_left(width_chain, input_width,
                                [&](Size width, NodeId id) { return nodes[id].get_output_width(width); });
}

}  // namespace midad::neural
