// Assigns each tensor of a batch an offset in one arena. Tensors share memory if their lifetimes do not overlap.
#pragma once

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

class MemoryPlan {
 public:
  MemoryPlan() = default;
  /// For lines of these widths, and nodes that run in `order`. `outputs` stay valid after the last node.
  MemoryPlan(std::span<const Node> nodes, std::span<const NodeId> order, std::span<const NodeId> outputs,
             std::span<const Size> input_widths);

  /// The first column of each line in a node's output, and the total column count.
  std::span<const Size> get_line_starts(NodeId id) const {
    return std::span(line_starts_).subspan(id * (line_count_ + 1), line_count_ + 1);
  }
  // Both count floats. Offsets are multiples of a cache line.
  Size get_offset(NodeId id) const { return offsets_[id]; }
  Size get_arena_size() const { return arena_size_; }

 private:
  void compute_line_starts(std::span<const Node> nodes, NodeId id, std::span<const Size> input_widths);

  size_t line_count_ = 0;
  std::vector<Size> line_starts_, offsets_;
  Size arena_size_ = 0;
};

}  // namespace midad::neural
