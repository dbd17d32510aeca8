// Reverse-mode differentiation: appends the backward pass to a graph.
#pragma once

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// Options that trade compute for activation memory in the backward pass.
struct ActivationMemoryOptions {
  bool uses_checkpointing = false;  ///< Saves only the inputs of operators that mix channels, and recomputes the rest.
  bool uses_fp16 = false;           ///< Saves activations as FP16.
};

struct TrainingSchedule {
  std::vector<NodeId> order;
  size_t forward_count = 0;              ///< The leading nodes of `order` that run before the loss.
  std::vector<NodeId> output_gradients;  ///< One for each output of the graph.
};

/// Derives only the gradients that a trainable parameter depends on.
///
/// The inputs of a `gradient` node are the gradient of the source's output, the source's inputs, and its output; those
/// that the operator does not read are `no_node`. Its shape is empty if only the parameters' gradients are required.
/// If the source has one input, no other node reads the output's gradient, so a kernel may overwrite it.
TrainingSchedule derive_gradients(Graph& graph, const ActivationMemoryOptions& options);

}  // namespace midad::neural
