// Runs the nodes of a graph with the kernels of a back end.
#pragma once

#include "lib/nn/backends/backend.hpp"
#include "lib/nn/backends/cpu/buffer.hpp"
#include "lib/nn/passes/memory_plan.hpp"

namespace midad::neural {

/// The memory of one batch.
struct Workspace {
  MemoryPlan plan;
  Buffer arena;
};

class Executor {
 public:
  /// Is called with each node and its first input, before the node runs.
  using Observer = std::function<void(const Node&, const Activations&)>;

  Executor() = default;
  /// Creates the kernels of the nodes in `order`. `nodes` must outlive this object.
  Executor(const Backend& backend, std::span<Node> nodes, std::span<const NodeId> order);

  void pack_weights(bool is_training, const std::function<bool(const Node&)>& has_changed);
  Activations get_tensor(Workspace& workspace, NodeId id) const { return get_view(workspace, id, id); }
  /// Thread-safe.
  void run_inference(Workspace& workspace, std::span<const NodeId> order, const Observer& observer) const;
  void run_training(Workspace& workspace, std::span<const NodeId> order, const Random& random);

 private:
  /// A tensor with the geometry of `id` and the memory of `storage`, which may be `no_node`.
  Activations get_view(Workspace& workspace, NodeId id, NodeId storage) const;
  std::vector<Activations> get_inputs(Workspace& workspace, const Node& node) const;
  void run_backward(Workspace& workspace, NodeId id);

  std::span<Node> nodes_;
  std::vector<std::unique_ptr<Kernel>> kernels_;  ///< By node.
};

}  // namespace midad::neural
