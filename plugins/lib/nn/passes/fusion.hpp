// Removes nodes by merging them into their producers.
#pragma once

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// Fuses ReLUs, and removes dropout with a rate of 0. Every parameter is preserved.
void fuse_for_training(Graph& graph);
/// Also removes all dropout, folds batch norms into weights, and fuses max-pools and activations. The parameters must
/// have values.
void fuse_for_inference(Graph& graph);
/// Replaces the decomposed forms of activations by one node, folds affine maps into weights, and removes unused nodes.
/// The result is still trainable. The parameters must have values, and batch norms frozen statistics.
void simplify_imported_graph(Graph& graph);

}  // namespace midad::neural
