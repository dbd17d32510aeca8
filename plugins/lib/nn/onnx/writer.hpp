// Builds an ONNX file. Hides protobuf's headers, which are slow to compile.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>
#include "lib/nn/onnx/tensor.hpp"

namespace onnx {
class ModelProto;
}

namespace midad::neural {

class OnnxWriter {
 public:
  using Attributes = std::map<std::string, std::variant<int64_t, float, Integers, std::string>>;
  /// Each is a size, or the name of a dynamic size.
  using Dimensions = std::vector<std::variant<int64_t, std::string>>;

  static constexpr int64_t float_type = 1;

  OnnxWriter(const std::string& input, const Dimensions& input_shape);
  ~OnnxWriter();

  // Each returns the name of the new value.
  std::string add_floats(const Integers& shape, std::span<const float> values);
  std::string add_integers(const Integers& values);
  std::string add_scalar(int64_t value);
  std::string add_node(const std::string& op_type, const std::vector<std::string>& inputs,
                       const Attributes& attributes = {}, const std::string& output = {});

  std::string serialize(const std::string& output, const Dimensions& output_shape,
                        const std::map<std::string, std::string>& metadata);

 private:
  std::string add_constant(const Integers& shape, int type, std::span<const std::byte> bytes);

  std::unique_ptr<onnx::ModelProto> model_;
};

}  // namespace midad::neural
