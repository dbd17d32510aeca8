// Lowers an ONNX model to a graph.
#pragma once

#include "lib/nn/onnx/reader.hpp"

namespace midad::neural {

/// How a column of the graph's input maps to the model's input.
struct OnnxInput {
  /// The size on `width_axis` is the fixed width, or -1. Without a width axis, a line has one column.
  Integers shape;
  Size width_axis = -1;
  /// A column holds the other axes in row-major order. If set, it holds only one channel (axis 1), which is repeated.
  bool repeats_channel = false;
  float scale = 1, shift = 0;  ///< The model receives scale * value + shift.
};

struct ImportedGraph {
  Graph graph;            ///< With weights. A column of its output holds the model's output in row-major order.
  Integers output_shape;  ///< The size on `output_width_axis` is 1.
  Size output_width_axis;
};

/// Throws UnsupportedOnnx, naming the operator, for a valid model that cannot be lowered.
ImportedGraph import_onnx(OnnxModel model, const OnnxInput& input);

}  // namespace midad::neural
