// ONNX operators that create constants, or rearrange the elements of constants and views.
#include "lib/nn/onnx/tracer.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

void require_static_axis(const Traced& value, size_t axis) {
  require_support(std::cmp_not_equal(axis, value.width_axis), "an operation along the width axis");
}

Traced select_slices(const Traced& value, size_t axis, const Integers& indices) {
  require_static_axis(value, axis);
  return {gather_slices(value.tensor, axis, indices), value.node, value.width_axis};
}

Integers make_range(int64_t start, int64_t end, int64_t step) {
  if (step == 0) throw Error("a step is 0");
  const int64_t count = std::max<int64_t>(0, (end - start + step + (step > 0 ? -1 : 1)) / step);
  Integers values(static_cast<size_t>(count_elements(Integers{count})));
  for (int64_t& value : values) value = std::exchange(start, start + step);
  return values;
}

/// The value's dimensions, with the width axis at its real size or NaN.
std::vector<float> get_dimensions(const OnnxCall& call, const Traced& value) {
  std::vector<float> dimensions(value.tensor.shape.begin(), value.tensor.shape.end());
  if (value.width_axis != no_axis)
    dimensions[static_cast<size_t>(value.width_axis)] = call.tracer.get_width(value, call.probe_width);
  return dimensions;
}

Traced import_constant(const OnnxCall& call) {
  require_support(call.node.numeric_attributes.size() == 1, "a constant that is not numeric");
  return {call.node.numeric_attributes.begin()->second};
}

Traced import_constant_of_shape(const OnnxCall& call) {
  const OnnxTensor* value = call.find_argument("value");
  return {broadcast_tensor({{}, {call.get_number("value", 0)}, value && value->is_integer},
                           call.get_constant(0).to_integers())};
}

Traced import_shape(const OnnxCall& call) {
  const std::vector<float> dimensions = get_dimensions(call, call.get_input(0));
  const Size rank = std::ssize(dimensions);
  const auto clamp = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
  const int64_t start = clamp(call.get_integer("start", 0)),
                end = std::max(start, clamp(call.get_integer("end", rank)));
  return {{{end - start}, {dimensions.begin() + start, dimensions.begin() + end}, true}};
}

Traced import_cast(const OnnxCall& call) {
  constexpr int64_t float_type = 1, int32_type = 6, int64_type = 7, float16_type = 10, double_type = 11;
  const int64_t type = call.get_integer("to", 0);
  Traced value = call.get_operand(0);
  value.tensor.is_integer = value.is_constant() && (type == int32_type || type == int64_type);
  require_support(value.tensor.is_integer || type == float_type || type == float16_type || type == double_type,
                  "this target type");
  if (value.tensor.is_integer) {
    for (float& element : value.tensor.values) element = std::trunc(element);
  }
  return value;
}

/// `dimensions` may contain one -1, and NaN for the width. The width axis can be neither split nor merged.
Traced reshape_value(const OnnxCall& call, const Traced& value, std::vector<float> dimensions) {
  Size width_axis = no_axis;
  if (value.width_axis != no_axis) {
    const auto outer_size =
        static_cast<float>(count_elements(std::span(value.tensor.shape).first(static_cast<size_t>(value.width_axis))));
    const float width = call.tracer.get_width(value, call.probe_width);
    auto position = std::ranges::find_if(dimensions, [](float size) { return std::isnan(size); });
    float product = 1;
    for (auto size = dimensions.begin(); position == dimensions.end() && size != dimensions.end(); product *= *size++) {
      if (*size == width && (product == outer_size || product < 0)) position = size;
    }
    if (position == dimensions.end()) position = std::ranges::find(dimensions, -1);
    require_support(position != dimensions.end(), "splitting or merging the width axis");
    *position = 1;
    width_axis = position - dimensions.begin();
  }
  Integers shape = OnnxTensor{{}, dimensions}.to_integers();
  if (const auto inferred = std::ranges::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    *inferred = std::ssize(value.tensor.values) / std::max<Size>(count_elements(shape), 1);
  }
  if (width_axis != no_axis) {
    require_support(count_elements(shape) == std::ssize(value.tensor.values) &&
                        count_elements(std::span(shape).first(static_cast<size_t>(width_axis))) ==
                            count_elements(std::span(value.tensor.shape).first(static_cast<size_t>(value.width_axis))),
                    "splitting or merging the width axis");
  }
  return {reshape_tensor(value.tensor, shape), value.node, width_axis};
}

Traced import_reshape(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  const std::vector<float> input_dimensions = get_dimensions(call, value);
  std::vector<float> dimensions = call.get_constant(1).values;
  for (size_t axis = 0;
       call.get_integer("allowzero", 0) == 0 && axis < std::min(dimensions.size(), input_dimensions.size()); ++axis) {
    if (dimensions[axis] == 0) dimensions[axis] = input_dimensions[axis];
  }
  return reshape_value(call, value, std::move(dimensions));
}

Traced import_flatten(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  const int64_t axis = call.get_integer("axis", 1);
  const std::vector<float> dimensions = get_dimensions(call, value);
  const auto split = dimensions.begin() +
                     (axis == value.get_rank() ? axis : static_cast<Size>(normalize_axis(axis, value.get_rank())));
  return reshape_value(call, value,
                       {std::accumulate(dimensions.begin(), split, 1.0F, std::multiplies()),
                        std::accumulate(split, dimensions.end(), 1.0F, std::multiplies())});
}

std::vector<size_t> get_sorted_axes(const Integers& axes, Size rank) {
  std::vector<size_t> sorted;
  for (const int64_t axis : axes) sorted.push_back(normalize_axis(axis, rank));
  std::ranges::sort(sorted);
  if (std::ranges::adjacent_find(sorted) != sorted.end()) throw Error("\"axes\" has a duplicate");
  return sorted;
}

Traced import_squeeze(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  const std::vector<size_t> axes = get_sorted_axes(call.get_integers("axes", {}, 1), value.get_rank());
  Integers shape;
  Size width_axis = no_axis;
  for (size_t axis = 0; axis < value.tensor.shape.size(); ++axis) {
    const bool is_width = std::cmp_equal(axis, value.width_axis);
    if (is_width) width_axis = std::ssize(shape);
    if (axes.empty() ? value.tensor.shape[axis] == 1 && !is_width : std::ranges::contains(axes, axis)) {
      require_static_axis(value, axis);
    } else {
      shape.push_back(value.tensor.shape[axis]);
    }
  }
  return {reshape_tensor(value.tensor, shape), value.node, width_axis};
}

Traced import_unsqueeze(const OnnxCall& call) {
  Traced value = call.get_input(0);
  const Integers axes = call.get_integers("axes", {}, 1);
  Integers shape = value.tensor.shape;
  for (const size_t axis : get_sorted_axes(axes, value.get_rank() + std::ssize(axes))) {
    shape.insert(shape.begin() + static_cast<Size>(axis), 1);
    value.width_axis += std::cmp_less_equal(axis, value.width_axis);
    static_cast<void>(count_elements(shape));
  }
  value.tensor.shape = shape;
  return value;
}

Traced import_transpose(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  return transpose_value(value, call.get_integers("perm", make_range(value.get_rank() - 1, -1, -1)));
}

Traced import_slice(const OnnxCall& call) {
  constexpr int64_t unbounded = int64_t{1} << 30;
  Traced value = call.get_input(0);
  const Integers starts = call.get_integers("starts", {}, 1), ends = call.get_integers("ends", {}, 2),
                 axes = call.get_integers("axes", make_range(0, std::ssize(starts), 1), 3),
                 steps = call.get_integers("steps", Integers(starts.size(), 1), 4);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size() ||
      std::ssize(starts) > value.get_rank())
    throw Error("\"starts\", \"ends\", \"axes\" and \"steps\" must have one value for each sliced axis");
  for (size_t i = 0; i < starts.size(); ++i) {
    if (starts[i] == 0 && ends[i] >= unbounded && steps[i] == 1) continue;
    const size_t axis = normalize_axis(axes[i], value.get_rank());
    const int64_t size = value.tensor.shape[axis], is_reversed = steps[i] < 0;
    const auto clamp = [&](int64_t index, int64_t lower) {
      return std::min(std::max(index < 0 ? index + size : index, lower), size - is_reversed);
    };
    value = select_slices(value, axis, make_range(clamp(starts[i], 0), clamp(ends[i], -is_reversed), steps[i]));
  }
  return value;
}

std::vector<Traced> import_split(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  const size_t axis = normalize_axis(call.get_integer("axis", 0), value.get_rank());
  const int64_t size = value.tensor.shape[axis], count = std::ssize(call.node.outputs);
  std::vector<Traced> outputs;
  int64_t start = 0;
  for (const int64_t length :
       call.get_integers("split", Integers(call.node.outputs.size(), (size + count - 1) / count), 1)) {
    if (length < 0) throw Error("\"split\" has a negative size");
    const int64_t end = std::min(size, start + length);
    outputs.push_back(select_slices(value, axis, make_range(std::exchange(start, end), end, 1)));
  }
  return outputs;
}

Traced import_gather(const OnnxCall& call) {
  const OnnxTensor& indices = call.get_constant(1);
  const size_t axis = normalize_axis(call.get_integer("axis", 0), call.get_input(0).get_rank());
  Traced value = select_slices(call.get_input(0), axis, indices.to_integers());
  Integers shape = value.tensor.shape;
  shape.insert(shape.erase(shape.begin() + static_cast<Size>(axis)), indices.shape.begin(), indices.shape.end());
  if (std::cmp_less(axis, value.width_axis)) value.width_axis += indices.get_rank() - 1;
  return {reshape_tensor(std::move(value.tensor), shape), value.node, value.width_axis};
}

Traced import_expand(const OnnxCall& call) {
  const Traced& value = call.get_input(0);
  const Integers shape = broadcast_shapes(value.tensor.shape, call.get_constant(1).to_integers());
  const Size width_axis =
      value.width_axis == no_axis ? no_axis : value.width_axis + std::ssize(shape) - value.get_rank();
  require_support(width_axis == no_axis || shape[static_cast<size_t>(width_axis)] == 1, "expanding the width axis");
  return {broadcast_tensor(value.tensor, shape), value.node, width_axis};
}

Traced import_concat(const OnnxCall& call) {
  const Traced& first = call.get_input(0);
  const size_t axis = normalize_axis(call.get_integer("axis", 0), first.get_rank());
  require_static_axis(first, axis);
  std::vector<const OnnxTensor*> tensors;
  bool has_one_source = true;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Traced& input = call.get_input(i);
    require_support(input.is_constant() == first.is_constant() && input.width_axis == first.width_axis,
                    "joining a tensor that depends on the width with one that does not");
    tensors.push_back(&input.tensor);
    has_one_source = has_one_source && input.node == first.node;
  }
  OnnxTensor joined = concatenate_tensors(tensors, axis);
  if (has_one_source) return {std::move(joined), first.node, first.width_axis};
  const Integers order = move_axes_last(first.get_rank(), {axis});
  std::vector<NodeId> nodes;
  nodes.reserve(call.inputs.size());
  for (const Traced* input : call.inputs)
    nodes.push_back(call.tracer.materialize(transpose_value(*input, order), input->tensor.shape[axis]));
  const Traced layout = transpose_value({std::move(joined), first.node, first.width_axis}, order);
  const NodeId node = call.tracer.append(make_join(call.tracer.graph, nodes, OpType::concat));
  return transpose_value(make_view(node, layout.tensor.shape, layout.width_axis), invert_order(order));
}

Traced import_dropout(const OnnxCall& call) {
  require_support(call.get_number("training_mode", 0, 2) == 0, "\"training_mode\"");
  return call.get_operand(0);
}

}  // namespace

OnnxOperators get_shape_operators() {
  return {{"Cast", wrap_operator(import_cast)},
          {"Concat", wrap_operator(import_concat)},
          {"Constant", wrap_operator(import_constant)},
          {"ConstantOfShape", wrap_operator(import_constant_of_shape)},
          {"Dropout", wrap_operator(import_dropout)},
          {"Expand", wrap_operator(import_expand)},
          {"Flatten", wrap_operator(import_flatten)},
          {"Gather", wrap_operator(import_gather)},
          {"Identity", wrap_operator([](const OnnxCall& call) { return call.get_operand(0); })},
          {"Reshape", wrap_operator(import_reshape)},
          {"Shape", wrap_operator(import_shape)},
          {"Slice", wrap_operator(import_slice)},
          {"Split", import_split},
          {"Squeeze", wrap_operator(import_squeeze)},
          {"Transpose", wrap_operator(import_transpose)},
          {"Unsqueeze", wrap_operator(import_unsqueeze)}};
}

}  // namespace midad::neural
