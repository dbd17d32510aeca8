// Lowers a pipeline's JSON layer list to a graph.
#pragma once

#include <memory>
#include <midad/value.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

struct Architecture {
  Value layers;  ///< Each is a type's name, or a record with "type" and its settings.
  Shape input_shape;
  Size class_count = 1;
  /// By parameter prefix, the filter or unit counts after pruning. They override the declared ones.
  Value pruned_sizes = {};
  /// If set, it replaces `layers`. If its output is `linear`, that gets `class_count` units.
  std::shared_ptr<const Graph> imported_graph = {};
  /// A narrower input is padded on the right with `padding_value`.
  Size min_input_width = 1;
  float padding_value = 0;
};

/// The prefix of the parameter names of a layer, such as "7.1.0.".
std::string format_layer_path(std::span<const int> layer_path);

/// Allocates no weights. An error names the index of the invalid layer.
Graph lower_layers(const Architecture& architecture);

}  // namespace midad::neural
