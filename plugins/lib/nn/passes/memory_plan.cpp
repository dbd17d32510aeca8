#include "lib/nn/passes/memory_plan.hpp"

#include <algorithm>
#include <midad/value.hpp>

#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

/// The memory of one tensor and of those that overwrite it in place. Steps are indices in the execution order.
struct Allocation {
  Size size;
  size_t first_step, last_step;
  Size offset = 0;
};

Size get_storage_size(const Node& node, Size column_count) {
  constexpr Size cache_line_size = 16, max_size = Size{1} << 32;
  if (column_count > max_size / std::max<Size>(node.shape.size() + node.state_size, 1))
    throw Error("a tensor of the network would exceed 16 GiB", MIDAD_LIMIT_EXCEEDED);
  const Size count = column_count * (node.shape.size() + node.state_size);
  const Size size = node.op == OpType::to_fp16 ? (count + 1) / 2 : count;
  return (size + cache_line_size - 1) / cache_line_size * cache_line_size;
}

bool can_overwrite_input(std::span<const Node> nodes, const Node& node) {
  if (node.op == OpType::gradient) return get_traits(nodes[node.source].op).is_gradient_in_place;
  return get_traits(node.op == OpType::recompute ? nodes[node.source].op : node.op).is_in_place;
}

/// First fit, in order of decreasing size. Returns the arena's size.
Size assign_offsets(std::span<Allocation> allocations) {
  std::vector<Allocation*> by_size, by_offset;
  for (Allocation& allocation : allocations) by_size.push_back(&allocation);
  std::ranges::sort(by_size, std::greater(), &Allocation::size);
  Size arena_size = 0;
  for (Allocation* allocation : by_size) {
    for (const Allocation* other : by_offset) {
      if (other->last_step < allocation->first_step || allocation->last_step < other->first_step) continue;
      if (allocation->offset + allocation->size <= other->offset) break;
      allocation->offset = std::max(allocation->offset, other->offset + other->size);
    }
    by_offset.insert(std::ranges::upper_bound(by_offset, allocation->offset, {}, &Allocation::offset), allocation);
    arena_size = std::max(arena_size, allocation->offset + allocation->size);
  }
  return arena_size;
}

}  // namespace

MemoryPlan::MemoryPlan(std::span<const Node> nodes, std::span<const NodeId> order, std::span<const NodeId> outputs,
                       std::span<const Size> input_widths)
    : line_count_(input_widths.size()), line_starts_(nodes.size() * (line_count_ + 1)), offsets_(nodes.size()) {
  std::vector<size_t> last_steps(nodes.size()), allocation_indices(nodes.size());
  for (size_t step = 0; step < order.size(); ++step) {
    // The loss writes an output's gradient even if no node reads it.
    last_steps[order[step]] = nodes[order[step]].op == OpType::output_gradient ? order.size() : step;
    for (const NodeId input : nodes[order[step]].inputs) {
      if (input != no_node) last_steps[input] = step;
    }
  }
  for (const NodeId output : outputs) last_steps[output] = order.size();

  std::vector<Allocation> allocations;
  for (size_t step = 0; step < order.size(); ++step) {
    const NodeId id = order[step];
    const Node& node = nodes[id];
    compute_line_starts(nodes, id, input_widths);
    const bool is_in_place = can_overwrite_input(nodes, node) && last_steps[node.inputs[0]] == step;
    allocation_indices[id] = is_in_place ? allocation_indices[node.inputs[0]] : allocations.size();
    if (!is_in_place) allocations.push_back({get_storage_size(node, get_line_starts(id).back()), step, step});
    allocations[allocation_indices[id]].last_step = last_steps[id];
  }
  arena_size_ = assign_offsets(allocations);
  for (const NodeId id : order) offsets_[id] = allocations[allocation_indices[id]].offset;
}

void MemoryPlan::compute_line_starts(std::span<const Node> nodes, NodeId id, std::span<const Size> input_widths) {
  const Node& node = nodes[id];
  Size* const starts = &line_starts_[id * (line_count_ + 1)];
  if (node.op == OpType::input) {
    std::partial_sum(input_widths.begin(), input_widths.end(), starts + 1);
  } else if (node.source != no_node) {
    const NodeId counterpart = node.op == OpType::gradient ? nodes[node.source].inputs[node.input_index] : node.source;
    std::ranges::copy(get_line_starts(counterpart), starts);
  } else {
    const std::span<const Size> input_starts = get_line_starts(node.inputs[0]);
    for (size_t line = 0; line < line_count_; ++line)
      starts[line + 1] = starts[line] + node.get_output_width(input_starts[line + 1] - input_starts[line]);
    for (const NodeId input : std::span(node.inputs).subspan(1)) {
      const std::span<const Size> other_starts = get_line_starts(input);
      if (node.is_broadcast ? std::cmp_not_equal(other_starts.back(), line_count_)
                            : !std::ranges::equal(other_starts, input_starts))
        throw Error("the network joins tensors of different widths for an input of width " +
                    std::to_string(input_widths[0]));
    }
  }
}

}  // namespace midad::neural
