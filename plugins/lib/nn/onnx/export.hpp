// Converts a graph to an ONNX file.
#pragma once

#include <map>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

enum class OnnxOutput {
  log_probabilities,  ///< [batch, frames, classes]
  logits,             ///< [batch, channels, rows, columns]
};

/// `graph` has its weights, and no pass has run on it. The input "lines" is [batch, channels, height, width], and the
/// output has the name of `output`. The height is dynamic if the graph does not depend on it.
std::string export_onnx(const Graph& graph, OnnxOutput output, const std::map<std::string, std::string>& metadata = {});

}  // namespace midad::neural
