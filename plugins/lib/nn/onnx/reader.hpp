// Parses an ONNX file. Hides protobuf's headers, which are slow to compile.
#pragma once

#include <map>
#include <optional>

#include "lib/nn/onnx/tensor.hpp"

namespace midad::neural {

struct OnnxNode {
  std::string op_type;  ///< Starts with its domain and a dot, unless that is the default domain.
  std::string name;
  std::vector<std::string> inputs, outputs;  ///< An omitted optional one is empty.
  std::map<std::string, OnnxTensor, std::less<>> numeric_attributes;
  std::map<std::string, std::string, std::less<>> text_attributes;  ///< Lists are joined by commas.
};

struct OnnxModel {
  int64_t opset_version = 0;
  std::string input_name, output_name;  ///< Of the only input, and of the first output.
  Integers input_shape;                 ///< A dynamic size is -1.
  std::vector<OnnxNode> nodes;
  std::map<std::string, OnnxTensor> initializers;
  std::map<std::string, std::string> metadata;
};

/// Throws UnsupportedOnnx for a tensor whose element type is not numeric.
OnnxModel parse_onnx(std::string_view bytes);

/// Returns `length` bytes from `offset` of the file at the relative path `location`.
using ExternalDataReader = std::function<std::string(const std::string& location, size_t offset, size_t length)>;
/// The model with the content of its external tensors inside it; nothing if it has none.
std::optional<std::string> embed_external_data(std::string_view bytes, const ExternalDataReader& read_data);

}  // namespace midad::neural
