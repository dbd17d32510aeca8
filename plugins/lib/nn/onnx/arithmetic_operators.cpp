// Elementwise ONNX operators.
#include "lib/nn/backends/cpu/simd/activations.hpp"
#include "lib/nn/onnx/tracer.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

using enum ActivationType;

enum class BinaryOperation { add, subtract, multiply, divide };

OnnxTensor make_scalar(float value) { return {{}, {value}}; }

OnnxTensor combine_constants(const OnnxTensor& a, const OnnxTensor& b,
                             const std::function<float(float, float)>& combine) {
  OnnxTensor result = broadcast_tensor(a, broadcast_shapes(a.shape, b.shape));
  std::ranges::transform(result.values, broadcast_tensor(b, result.shape).values, result.values.begin(), combine);
  return result;
}

bool has_nan(const OnnxTensor& tensor) {
  return std::ranges::any_of(tensor.values, [](float value) { return std::isnan(value); });
}

Traced apply_unary(const OnnxCall& call, const Traced& value, const Activation& activation) {
  if (!value.is_constant()) return call.tracer.apply_activation(value, activation);
  require_support(!has_nan(value.tensor), "a function of the input's width");
  Traced result = value;
  float* const data = result.tensor.values.data();
  kernels::apply_activation(activation, data, std::ssize(result.tensor.values), data);
  return result;
}

Traced broadcast_view(const Traced& view, const Integers& shape) {
  const Size width_axis = view.width_axis == no_axis ? no_axis : view.width_axis + std::ssize(shape) - view.get_rank();
  require_support(width_axis == no_axis || shape[static_cast<size_t>(width_axis)] == 1,
                  "an operand with a fixed size on the width axis");
  return {broadcast_tensor(view.tensor, shape), view.node, width_axis};
}

/// Adds or multiplies two views of one shape.
Traced join_views(Tracer& tracer, const Traced& a, const Traced& b, OpType op) {
  if (a.width_axis == no_axis && b.width_axis != no_axis) return join_views(tracer, b, a, op);
  const bool is_broadcast = a.width_axis != b.width_axis;
  require_support(!is_broadcast || b.width_axis == no_axis, "a result with two axes that depend on the width");
  Traced result = tracer.make_dense(a);
  NodeId other = tracer.align(b, result);
  const auto append_join = [&](NodeId first, OpType join_op, bool broadcasts) {
    Node node = make_join(tracer.graph, {first, other}, join_op);
    node.is_broadcast = broadcasts;
    return tracer.append(std::move(node));
  };
  if (is_broadcast && op == OpType::add)
    other = append_join(tracer.apply_activation(result, {affine, 0, 1}).node, OpType::multiply, true);
  result.node = append_join(result.node, op, is_broadcast && op == OpType::multiply);
  return result;
}

Traced scale_attention_scores(const OnnxCall& call, BinaryOperation operation) {
  const size_t index = call.get_operand(0).scores ? 0 : 1;
  const OnnxTensor& factor = call.get_constant(1 - index);
  AttentionScores scores = *call.inputs[index]->scores;
  require_support(factor.values.size() == 1 && !has_nan(factor) && !scores.is_normalized &&
                      (operation == BinaryOperation::multiply || (operation == BinaryOperation::divide && index == 0)),
                  "a mask or bias on attention scores");
  scores.scale *= operation == BinaryOperation::multiply ? factor.values[0] : 1 / factor.values[0];
  return {.tensor = {}, .scores = std::make_shared<AttentionScores>(std::move(scores))};
}

Traced import_binary(const OnnxCall& call, BinaryOperation operation) {
  if (call.get_operand(0).scores || call.get_operand(1).scores) return scale_attention_scores(call, operation);
  Traced a = call.get_input(0), b = call.get_input(1);
  if (a.is_constant() && b.is_constant()) {
    return {combine_constants(a.tensor, b.tensor, [&](float x, float y) {
      if (operation == BinaryOperation::divide) return a.tensor.is_integer ? std::trunc(x / y) : x / y;
      return operation == BinaryOperation::multiply ? x * y : operation == BinaryOperation::add ? x + y : x - y;
    })};
  }
  if (operation == BinaryOperation::subtract) b = apply_unary(call, b, {affine, -1, 0});
  if (operation == BinaryOperation::divide) b = apply_unary(call, b, {reciprocal});
  const bool is_sum = operation == BinaryOperation::add || operation == BinaryOperation::subtract;
  const Integers shape = broadcast_shapes(a.tensor.shape, b.tensor.shape);
  if (a.is_constant()) std::swap(a, b);
  a = broadcast_view(a, shape);
  if (!b.is_constant())
    return join_views(call.tracer, a, broadcast_view(b, shape), is_sum ? OpType::add : OpType::multiply);
  require_support(!has_nan(b.tensor), "arithmetic with the input's width");
  return is_sum ? call.tracer.apply_affine(a, make_scalar(1), b.tensor)
                : call.tracer.apply_affine(a, b.tensor, make_scalar(0));
}

Traced import_pow(const OnnxCall& call) {
  const Traced& base = call.get_input(0);
  const OnnxTensor& exponent = call.get_constant(1);
  if (base.is_constant()) {
    require_support(!base.tensor.is_integer, "an integer base");
    return {combine_constants(base.tensor, exponent, [](float x, float y) { return std::pow(x, y); })};
  }
  const float power = exponent.values.size() == 1 && exponent.get_rank() <= base.get_rank() ? exponent.values[0] : 0;
  require_support(power == 0.5F || power == 2 || power == 3, "an exponent other than 0.5, 2 or 3");
  const Traced result = call.tracer.apply_activation(base, {power == 0.5F ? sqrt : square});
  return power == 3 ? join_views(call.tracer, result, base, OpType::multiply) : result;
}

Traced import_where(const OnnxCall& call) {
  const Integers shape = broadcast_shapes(call.get_constant(0).shape,
                                          broadcast_shapes(call.get_constant(1).shape, call.get_constant(2).shape));
  const Integers conditions = broadcast_tensor(call.get_constant(0), shape).to_integers();
  OnnxTensor result = broadcast_tensor(call.get_constant(1), shape);
  const OnnxTensor alternatives = broadcast_tensor(call.get_constant(2), shape);
  for (size_t i = 0; i < conditions.size(); ++i) {
    if (conditions[i] == 0) result.values[i] = alternatives.values[i];
  }
  return {std::move(result)};
}

Traced import_batch_normalization(const OnnxCall& call) {
  require_support(call.get_integer("training_mode", 0) == 0 && call.node.outputs.size() == 1, "\"training_mode\"");
  const Traced& input = call.get_view(0);
  require_support(input.get_rank() >= 2 && input.width_axis != 1, "normalisation along the width axis");
  Integers shape(input.tensor.shape.size() - 1, 1);
  shape[0] = input.tensor.shape[1];
  const auto get_vector = [&](size_t index) { return reshape_tensor(call.get_constant(index), shape); };
  const float epsilon = call.get_number("epsilon", 1e-5F);
  const OnnxTensor scale = combine_constants(
      get_vector(1), get_vector(4), [&](float gain, float variance) { return gain / std::sqrt(variance + epsilon); });
  const OnnxTensor scaled_mean = combine_constants(scale, get_vector(3), std::multiplies());
  return call.tracer.apply_affine(input, scale, combine_constants(get_vector(2), scaled_mean, std::minus()));
}

}  // namespace

OnnxOperators get_arithmetic_operators() {
  OnnxOperators operators{{"BatchNormalization", wrap_operator(import_batch_normalization)},
                          {"Pow", wrap_operator(import_pow)},
                          {"Where", wrap_operator(import_where)}};
  for (const auto& [name, operation] : {std::pair("Add", BinaryOperation::add),
                                        {"Sub", BinaryOperation::subtract},
                                        {"Mul", BinaryOperation::multiply},
                                        {"Div", BinaryOperation::divide}})
    operators[name] = wrap_operator([operation](const OnnxCall& call) { return import_binary(call, operation); });

  // Exporters compute shapes with these, so they take only constants.
  const auto add_constant_operator = [&](const char* name, float (*combine)(float, float)) {
    operators[name] = wrap_operator([combine](const OnnxCall& call) {
      OnnxTensor result = call.get_constant(0);
      for (size_t i = call.inputs.size() == 1 ? 0 : 1; i < call.inputs.size(); ++i) {
        require_support(!has_nan(result) && !has_nan(call.get_constant(i)), "NaN");
        result = combine_constants(result, call.get_constant(i), combine);
      }
      return Traced{std::move(result)};
    });
  };
  add_constant_operator("Ceil", [](float x, float) { return std::ceil(x); });
  add_constant_operator("Equal", [](float x, float y) { return static_cast<float>(x == y); });
  add_constant_operator("Floor", [](float x, float) { return std::floor(x); });
  add_constant_operator("Max", [](float x, float y) { return std::max(x, y); });
  add_constant_operator("Min", [](float x, float y) { return std::min(x, y); });

  const auto add_unary = [&](const char* name, const std::function<Activation(const OnnxCall&)>& get_activation) {
    operators[name] =
        wrap_operator([=](const OnnxCall& call) { return apply_unary(call, call.get_input(0), get_activation(call)); });
  };
  for (const auto& [name, activation] :
       std::initializer_list<std::pair<const char*, Activation>>{{"Abs", {abs}},
                                                                 {"Erf", {erf}},
                                                                 {"Exp", {exp}},
                                                                 {"HardSwish", {hard_swish}},
                                                                 {"Log", {ActivationType::log}},
                                                                 {"Neg", {affine, -1}},
                                                                 {"Reciprocal", {reciprocal}},
                                                                 {"Relu", {leaky_relu}},
                                                                 {"Sigmoid", {sigmoid}},
                                                                 {"Sqrt", {sqrt}},
                                                                 {"Tanh", {tanh}}})
    add_unary(name, [activation](const OnnxCall&) { return activation; });
  add_unary("Clip", [](const OnnxCall& call) {
    constexpr float infinity = std::numeric_limits<float>::infinity();
    return Activation{clip, call.get_number("min", -infinity, 1), call.get_number("max", infinity, 2)};
  });
  add_unary("Gelu", [](const OnnxCall& call) {
    return Activation{call.get_text("approximate", "") == "tanh" ? gelu_tanh : gelu};
  });
  add_unary("HardSigmoid", [](const OnnxCall& call) {
    return Activation{hard_sigmoid, call.get_number("alpha", 0.2F), call.get_number("beta", 0.5F)};
  });
  add_unary("LeakyRelu", [](const OnnxCall& call) { return Activation{leaky_relu, call.get_number("alpha", 0.01F)}; });
  add_unary("Swish", [](const OnnxCall& call) {
    require_support(call.get_number("alpha", 1) == 1, "an \"alpha\" other than 1");
    return Activation{swish};
  });
  return operators;
}

}  // namespace midad::neural
