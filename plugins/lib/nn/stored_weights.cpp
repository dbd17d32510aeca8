#include "lib/nn/stored_weights.hpp"

#include "lib/nn/backends/cpu/simd/kernels.hpp"

namespace midad::neural {

void check_parameter(const Parameter& parameter, const Value& weights) {
  const Value &tensor = weights[parameter.name], &scale = weights[parameter.name + "_scale"];
  if (tensor.kind() != MIDAD_TENSOR ||
      !std::ranges::equal(parameter.shape, std::span(tensor.raw()->shape, tensor.raw()->rank)) ||
      (scale && std::ssize(scale) != parameter.shape.back())) {
    throw Error("the stored weights \"" + parameter.name + "\" are missing, or their shape differs from the layer's");
  }
}

void load_parameter(Parameter& parameter, const Value& weights) {
  check_parameter(parameter, weights);
  const Value &tensor = weights[parameter.name], &scale = weights[parameter.name + "_scale"];
  if (tensor.raw()->element == MIDAD_F16) {
    parameter.values.resize(static_cast<size_t>(parameter.size()));
    return kernels::convert_from_fp16(tensor.elements<Half>().data(), parameter.size(), parameter.values.data());
  }
  if (!scale) {
    parameter.values = tensor.as<std::vector<float>>();
    return;
  }
  const auto levels = tensor.elements<int8_t>();
  const auto steps = scale.elements<float>();
  parameter.values.assign(levels.begin(), levels.end());
  for (auto row = parameter.values.begin(); row != parameter.values.end(); row += std::ssize(steps)) {
    std::transform(steps.begin(), steps.end(), row, row, std::multiplies());
  }
}

void store_parameter(const Parameter& parameter, Record& weights) {
  const Value tensor = Value::tensor<float>(parameter.shape);
  std::ranges::copy(parameter.values, static_cast<float*>(tensor.raw()->data));
  weights.set(parameter.name, tensor);
}

void store_parameter_fp16(const Parameter& parameter, Record& weights) {
  const Value tensor = Value::tensor<Half>(parameter.shape);
  kernels::convert_to_fp16(parameter.values.data(), parameter.size(), tensor.raw()->data);
  weights.set(parameter.name, tensor);
}

void store_parameter_int8(const Parameter& parameter, Record& weights) {
  const std::vector<float>& values = parameter.values;
  std::vector<float> steps(static_cast<size_t>(parameter.shape.back()), 1e-30F);
  for (size_t i = 0; i < values.size(); ++i)
    steps[i % steps.size()] = std::max(steps[i % steps.size()], std::abs(values[i]) / 127);
  const Value tensor = Value::tensor<int8_t>(parameter.shape);
  auto* const levels = static_cast<int8_t*>(tensor.raw()->data);
  for (size_t i = 0; i < values.size(); ++i)
    levels[i] = static_cast<int8_t>(std::lround(values[i] / steps[i % steps.size()]));
  weights.set(parameter.name, tensor).set(parameter.name + "_scale", steps);
}

}  // namespace midad::neural
