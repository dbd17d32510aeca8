#include "lib/nn/passes/pruning.hpp"

#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

using Indices = std::vector<Size>;

/// Views the values as [outer][count][inner_size], and selects `indices` of the middle axis, a factor of `axis`.
void select_slices(Parameter& parameter, size_t axis, Size count, Size inner_size, const Indices& indices) {
  std::vector<float> values;
  for (auto block = parameter.values.begin(); block != parameter.values.end(); block += count * inner_size) {
    for (const Size index : indices)
      values.insert(values.end(), block + index * inner_size, block + (index + 1) * inner_size);
  }
  parameter.values = std::move(values);
  parameter.shape[axis] = parameter.shape[axis] / count * std::ssize(indices);
}

void select_outputs(Parameter& parameter, const Indices& indices) {
  select_slices(parameter, parameter.shape.size() - 1, parameter.shape.back(), 1, indices);
}

/// Views the values as [outer][count][inner_size], and returns the sum of squares for each index of the middle axis.
std::vector<double> sum_slice_squares(const Parameter& parameter, Size count, Size inner_size) {
  std::vector<double> sums(static_cast<size_t>(count));
  for (size_t i = 0; i < parameter.values.size(); ++i)
    sums[i / static_cast<size_t>(inner_size) % sums.size()] += std::pow(parameter.values[i], 2);
  return sums;
}

/// Prunes the recurrent weights to `channels`, and returns the columns of the remaining units' gates.
Indices select_recurrent_units(Parameter& recurrent, const Indices& channels) {
  const Size unit_count = recurrent.shape[1], gate_size = recurrent.shape[2], gate_count = gate_size / unit_count;
  const size_t remaining_count = channels.size() / 2;
  Indices columns;
  std::vector<float> values;
  for (size_t direction = 0; direction < 2; ++direction) {
    const auto units = std::span(channels).subspan(direction * remaining_count, remaining_count);
    Indices direction_columns;
    for (Size gate = 0; gate < gate_count; ++gate) {
      for (const Size unit : units) direction_columns.push_back(gate * unit_count + unit % unit_count);
    }
    for (const Size unit : units) {
      for (const Size column : direction_columns)
        values.push_back(recurrent.values[static_cast<size_t>(unit * gate_size + column)]);
    }
    for (const Size column : direction_columns) columns.push_back(static_cast<Size>(direction) * gate_size + column);
  }
  recurrent.values = std::move(values);
  recurrent.shape = {2, std::ssize(channels) / 2, std::ssize(columns) / 2};
  return columns;
}

/// The parameters that are indexed by one layer's output channels.
struct ChannelGroup {
  Node& producer;
  std::vector<Node*> batch_norms;
  Parameter& consumer_weights;

  /// A channel's expected magnitude times the norm of the weights that read it. A recurrent unit's magnitude is 1.
  std::vector<double> compute_importances() const {
    const Size channel_count = producer.shape.channel_count;
    std::vector<double> importances = sum_slice_squares(consumer_weights, channel_count, consumer_weights.shape.back());
    if (batch_norms.empty() && is_recurrent(producer.op)) return importances;
    const std::vector<double> magnitudes =
        sum_slice_squares((batch_norms.empty() ? producer : *batch_norms.back()).parameters[0], channel_count, 1);
    std::ranges::transform(importances, magnitudes, importances.begin(), std::multiplies());
    return importances;
  }

  /// Returns the remaining filter or unit count.
  Size prune(double fraction) {
    const Size channel_count = producer.shape.channel_count, direction_count = is_recurrent(producer.op) ? 2 : 1;
    const Size unit_count = channel_count / direction_count, step = unit_count >= 16 ? 16 : 1;
    const Size remaining_count = std::clamp<Size>(
        step * std::lround((1 - fraction) * static_cast<double>(unit_count) / static_cast<double>(step)), step,
        unit_count);
    const std::vector<double> importances = compute_importances();
    Indices channels;
    for (Size direction = 0; direction < direction_count; ++direction) {
      Indices order(static_cast<size_t>(unit_count));
      std::iota(order.begin(), order.end(), direction * unit_count);
      std::ranges::stable_sort(order, std::greater(),
                               [&](Size channel) { return importances[static_cast<size_t>(channel)]; });
      channels.insert(channels.end(), order.begin(), order.begin() + remaining_count);
    }
    std::ranges::sort(channels);
    select_slices(consumer_weights, consumer_weights.shape.size() - 2, channel_count, consumer_weights.shape.back(),
                  channels);
    for (Node* batch_norm : batch_norms) {
      for (Parameter& parameter : batch_norm->parameters) select_outputs(parameter, channels);
    }
    const Indices columns = direction_count == 1 ? channels : select_recurrent_units(producer.parameters[2], channels);
    select_outputs(producer.parameters[0], columns);
    select_outputs(producer.parameters[1], columns);
    return remaining_count;
  }
};

}  // namespace

Value prune_graph(Graph& graph, const Value& pruned_sizes, double fraction) {
  Record sizes(pruned_sizes);
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    Node& producer = graph.nodes[id];
    if (!get_traits(producer.op).has_weights) continue;
    std::vector<Node*> batch_norms;
    NodeId next = graph.find_only_consumer(id);
    for (; next != no_node && get_traits(graph.nodes[next].op).is_channelwise; next = graph.find_only_consumer(next)) {
      if (graph.nodes[next].op == OpType::batch_norm) batch_norms.push_back(&graph.nodes[next]);
    }
    if (next == no_node || !get_traits(graph.nodes[next].op).has_weights) continue;
    sizes.set(format_layer_path(producer.layer_path),
              ChannelGroup{producer, batch_norms, graph.nodes[next].parameters[0]}.prune(fraction));
  }
  return sizes;
}

}  // namespace midad::neural
