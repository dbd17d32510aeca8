#include "lib/nn/onnx/tracer.hpp"

#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

bool is_identity(const std::vector<float>& indices, Size size) {
  if (std::ssize(indices) != size) return false;
  for (size_t i = 0; i < indices.size(); ++i) {
    if (indices[i] != static_cast<float>(i)) return false;
  }
  return true;
}

/// Moves each of `values` to the index that `layout` has for it.
std::vector<float> scatter_values(const std::vector<float>& values, const Traced& layout) {
  std::vector<float> result(values.size());
  for (size_t i = 0; i < values.size(); ++i) result[static_cast<size_t>(layout.tensor.values[i])] = values[i];
  return result;
}

bool has_period(const std::vector<float>& values, Size period) {
  return std::equal(values.begin() + period, values.end(), values.begin());
}

}  // namespace

void require_support(bool condition, const char* feature) {
  if (!condition) throw UnsupportedOnnx(std::string(feature) + " is not supported");
}

Traced transpose_value(const Traced& value, const Integers& order) {
  return {transpose_tensor(value.tensor, order), value.node,
          value.width_axis == no_axis ? no_axis : std::ranges::find(order, value.width_axis) - order.begin()};
}

Integers move_axes_last(Size rank, const std::vector<size_t>& axes) {
  Integers order;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (!std::ranges::contains(axes, static_cast<size_t>(axis))) order.push_back(axis);
  }
  for (const size_t axis : axes) order.push_back(static_cast<int64_t>(axis));
  return order;
}

Integers invert_order(const Integers& order) {
  Integers inverse(order.size());
  for (size_t i = 0; i < order.size(); ++i) inverse[static_cast<size_t>(order[i])] = static_cast<int64_t>(i);
  return inverse;
}

void Tracer::count_values(Size count) {
  constexpr Size max_value_count = 2 * max_onnx_tensor_size;
  value_count_ += count;
  if (value_count_ > max_value_count) {
    throw Error("the graph's constants and columns have more than " + std::to_string(max_value_count) + " values",
                MIDAD_LIMIT_EXCEEDED);
  }
}

NodeId Tracer::append(Node node) {
  constexpr size_t max_node_count = 20'000;
  if (graph.nodes.size() == max_node_count)
    throw Error("the graph needs more than 20000 operators", MIDAD_LIMIT_EXCEEDED);
  if (count_elements(Integers{node.shape.height, node.shape.channel_count}) == 0) throw Error("an output is empty");
  count_values(std::ssize(node.indices));
  node.layer_path = {static_cast<int>(graph.nodes.size())};
  for (Parameter& parameter : node.parameters) {
    count_values(count_elements(parameter.shape));
    if (parameter.values.empty()) parameter.values.resize(static_cast<size_t>(parameter.size()));
  }
  return graph.append(std::move(node));
}

std::vector<Size> Tracer::get_probe_widths() const {
  if (fixed_width_ > 0) return {fixed_width_};
  // Narrow and wide, with every remainder modulo 8.
  return {32, 65, 98, 203, 316, 429, 542, 655, 1237, 2050, 4091, 31990};
}

float Tracer::get_width(const Traced& view, Size input_width) const {
  if (input_width == 0 && fixed_width_ == 0) return std::numeric_limits<float>::quiet_NaN();
  return static_cast<float>(
      graph.compute_width(graph.find_width_chain(view.node), input_width > 0 ? input_width : fixed_width_));
}

NodeId Tracer::gather(NodeId source, const std::vector<float>& indices, Shape shape) {
  if (shape == get_shape(source) && is_identity(indices, shape.size())) return source;
  return append(make_gather(source, {indices.begin(), indices.end()}, shape));
}

NodeId Tracer::materialize(const Traced& view, Size channel_count) {
  require_support(!view.tensor.values.empty(), "an empty tensor");
  return gather(view.node, view.tensor.values, {std::ssize(view.tensor.values) / channel_count, channel_count});
}

NodeId Tracer::flatten(const Traced& view) {
  const std::vector<float>& indices = view.tensor.values;
  return is_identity(indices, get_shape(view.node).size()) ? view.node : materialize(view, std::ssize(indices));
}

Traced Tracer::make_dense(const Traced& view) {
  const std::vector<float>& indices = view.tensor.values;
  std::vector<bool> is_used(indices.size());
  bool is_dense = std::ssize(indices) == get_shape(view.node).size();
  for (size_t i = 0; is_dense && i < indices.size(); ++i) {
    is_dense = !is_used[static_cast<size_t>(indices[i])];
    is_used[static_cast<size_t>(indices[i])] = true;
  }
  return is_dense ? view : make_view(flatten(view), view.tensor.shape, view.width_axis);
}

NodeId Tracer::align(const Traced& source, const Traced& layout) {
  return gather(source.node, scatter_values(source.tensor.values, layout), get_shape(layout.node));
}

Traced Tracer::apply_activation(const Traced& view, const Activation& activation) {
  Traced result = make_dense(view);
  const bool is_relu = activation.type == ActivationType::leaky_relu && activation.alpha == 0;
  Node node = make_elementwise(graph, result.node, is_relu ? OpType::relu : OpType::activation);
  if (!is_relu) node.activation = activation;
  result.node = append(std::move(node));
  return result;
}

Traced Tracer::apply_affine(const Traced& view, const OnnxTensor& scale, const OnnxTensor& shift) {
  if (scale.values.size() == 1 && shift.values.size() == 1) {
    if (scale.values[0] == 1 && shift.values[0] == 0) return view;
    return apply_activation(view, {ActivationType::affine, scale.values[0], shift.values[0]});
  }
  Traced result = make_dense(view);
  std::vector<float> gains = scatter_values(broadcast_tensor(scale, view.tensor.shape).values, result),
                     biases = scatter_values(broadcast_tensor(shift, view.tensor.shape).values, result);
  Size channel_count = get_shape(result.node).channel_count;
  if (!has_period(gains, channel_count) || !has_period(biases, channel_count)) {
    channel_count = std::ssize(gains);
    result.node = materialize(make_view(result.node, {channel_count}, no_axis), channel_count);
  }
  gains.resize(static_cast<size_t>(channel_count));
  biases.resize(gains.size());
  Node node = make_batch_norm(graph, result.node);
  node.epsilon = 0;
  node.has_frozen_statistics = true;
  node.parameters[3].values.assign(gains.size(), 1);
  node.parameters[0].values = std::move(gains);
  node.parameters[1].values = std::move(biases);
  result.node = append(std::move(node));
  return result;
}

const Traced& OnnxCall::get_operand(size_t index) const {
  if (!has_input(index)) throw Error("input " + std::to_string(index) + " is missing");
  return *inputs[index];
}

const Traced& OnnxCall::get_input(size_t index) const {
  require_support(!get_operand(index).scores, "an input with two axes that depend on the width");
  return *inputs[index];
}

const Traced& OnnxCall::get_view(size_t index) const {
  require_support(!get_input(index).is_constant(), "a constant as its data input");
  require_support(!inputs[index]->tensor.values.empty(), "an empty tensor");
  return *inputs[index];
}

const OnnxTensor& OnnxCall::get_constant(size_t index) const {
  require_support(get_input(index).is_constant(), "a weight or argument that is not constant");
  return inputs[index]->tensor;
}

const OnnxTensor* OnnxCall::find_argument(const char* name, size_t index) const {
  if (has_input(index)) return &get_constant(index);
  const auto attribute = node.numeric_attributes.find(name);
  return attribute == node.numeric_attributes.end() ? nullptr : &attribute->second;
}

Integers OnnxCall::get_integers(const char* name, const Integers& fallback, size_t index) const {
  const OnnxTensor* argument = find_argument(name, index);
  return argument ? argument->to_integers() : fallback;
}

int64_t OnnxCall::get_integer(const char* name, int64_t fallback) const {
  return OnnxTensor{{}, {get_number(name, static_cast<float>(fallback))}}.to_integers()[0];
}

float OnnxCall::get_number(const char* name, float fallback, size_t index) const {
  const OnnxTensor* argument = find_argument(name, index);
  if (argument && argument->values.size() != 1) throw Error("\"" + std::string(name) + "\" must be one number");
  return argument ? argument->values[0] : fallback;
}

std::string OnnxCall::get_text(const char* name, const char* fallback) const {
  const auto attribute = node.text_attributes.find(name);
  return attribute == node.text_attributes.end() ? fallback : attribute->second;
}

}  // namespace midad::neural
