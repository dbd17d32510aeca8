// Structured pruning: removes entire channels and recurrent units, so that the result is a smaller dense network.
#pragma once

#include "lib/nn/ops/layer_list.hpp"

namespace midad::neural {

/// Removes about `fraction` of the outputs of each layer that only the next layer reads, lowest importance first.
/// Edits the parameters, but not the nodes' shapes: lower the layers again with the returned
/// Architecture::pruned_sizes.
Value prune_graph(Graph& graph, const Value& pruned_sizes, double fraction);

}  // namespace midad::neural
