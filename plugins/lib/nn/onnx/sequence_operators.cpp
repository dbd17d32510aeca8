// ONNX operators along an axis: matrix products, attention, reductions, normalisation and recurrence.
#include "lib/nn/onnx/tracer.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::neural {
namespace {

/// Multiplies the last axis of `view` by a constant matrix.
Traced project_view(Tracer& tracer, const Traced& view, const OnnxTensor& matrix) {
  require_support(view.width_axis < view.get_rank() - 1 && matrix.get_rank() == 2,
                  "a product of these ranks or along the width axis");
  Integers shape = view.tensor.shape;
  if (shape.back() != matrix.shape[0] || matrix.values.empty())
    throw Error("the inner dimensions of the product differ");
  const bool has_one_row = std::ssize(view.tensor.values) == shape.back();
  const NodeId input = has_one_row ? tracer.flatten(view) : tracer.materialize(view, shape.back());
  shape.back() = matrix.shape[1];
  Node node =
      has_one_row ? make_linear(tracer.graph, input, shape.back()) : make_conv(tracer.graph, input, shape.back(), {});
  node.parameters[0].values = matrix.values;
  return make_view(tracer.append(std::move(node)), shape, view.width_axis);
}

Traced apply_attention(Tracer& tracer, const AttentionScores& scores, const Traced& values) {
  require_support(scores.is_normalized && values.tensor.shape == scores.queries.tensor.shape &&
                      values.width_axis == scores.queries.width_axis,
                  "attention without a softmax, or with values of another shape than the queries");
  const Size size = std::ssize(values.tensor.values);
  std::vector<NodeId> parts;
  for (const Traced* part : {&scores.queries, &scores.keys, &values}) parts.push_back(tracer.materialize(*part, size));
  const NodeId input = tracer.append(make_join(tracer.graph, parts, OpType::concat));
  Node node = make_attention(tracer.graph, input, size / values.tensor.shape.back());
  node.attention_scale = scores.scale;
  std::ranges::fill(node.attention_slopes, 0.0F);
  return make_view(tracer.append(std::move(node)), values.tensor.shape, values.width_axis);
}

Traced import_matmul(const OnnxCall& call) {
  if (const auto& scores = call.get_operand(0).scores) return apply_attention(call.tracer, *scores, call.get_view(1));
  const Traced &left = call.get_view(0), &right = call.get_input(1);
  if (right.is_constant()) return project_view(call.tracer, left, right.tensor);
  const Size rank = left.get_rank();
  const char* const feature = "a product of two tensors that are neither constant nor the operands of self-attention";
  require_support(rank >= 2 && right.get_rank() == rank && left.width_axis == rank - 2 && right.width_axis == rank - 1,
                  feature);
  Traced keys = transpose_value(right, move_axes_last(rank, {static_cast<size_t>(rank - 2)}));
  require_support(keys.tensor.shape == left.tensor.shape, feature);
  return {.tensor = {}, .scores = std::make_shared<AttentionScores>(left, std::move(keys))};
}

Traced import_gemm(const OnnxCall& call) {
  const bool is_transposed = call.get_integer("transA", 0) != 0;
  require_support(!is_transposed || call.get_view(0).get_rank() == 2, "\"transA\" with a rank other than 2");
  const Traced input = is_transposed ? transpose_value(call.get_view(0), {1, 0}) : call.get_view(0);
  const OnnxTensor matrix =
      transpose_tensor(call.get_constant(1), call.get_integer("transB", 0) != 0 ? Integers{1, 0} : Integers{0, 1});
  OnnxTensor bias = call.has_input(2) ? call.get_constant(2) : OnnxTensor{{}, {0}};
  for (float& value : bias.values) value *= call.get_number("beta", 1);
  return call.tracer.apply_affine(project_view(call.tracer, input, matrix), {{}, {call.get_number("alpha", 1)}}, bias);
}

std::vector<size_t> list_axes_from(size_t first, Size rank) {
  std::vector<size_t> axes(static_cast<size_t>(std::max<Size>(0, rank - static_cast<Size>(first))));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Traced import_softmax(const OnnxCall& call) {
  const bool is_logarithm = call.node.op_type == "LogSoftmax";
  const int64_t requested_axis = call.get_integer("axis", call.opset_version < 13 ? 1 : -1);
  if (const auto& input = call.get_operand(0).scores) {
    const Size rank = input->queries.get_rank();
    require_support(
        !is_logarithm && !input->is_normalized && std::cmp_equal(normalize_axis(requested_axis, rank), rank - 1),
        "a softmax of attention scores along another axis than the keys");
    return {.tensor = {}, .scores = std::make_shared<AttentionScores>(input->queries, input->keys, input->scale, true)};
  }
  const Traced& input = call.get_view(0);
  const size_t axis = normalize_axis(requested_axis, input.get_rank());
  // Before opset 13, it runs over all axes from `axis`.
  const std::vector<size_t> axes = call.opset_version < 13 ? list_axes_from(axis, input.get_rank()) : std::vector{axis};
  require_support(!std::ranges::contains(axes, static_cast<size_t>(input.width_axis)),
                  "a softmax along the width axis");
  const Integers order = move_axes_last(input.get_rank(), axes);
  const Traced layout = transpose_value(input, order);
  const NodeId logits =
      call.tracer.materialize(layout, count_elements(std::span(layout.tensor.shape).last(axes.size())));
  Node softmax = make_elementwise(call.tracer.graph, logits, OpType::softmax);
  if (is_logarithm) softmax.activation = {ActivationType::log};
  const NodeId node = call.tracer.append(std::move(softmax));
  return transpose_value(make_view(node, layout.tensor.shape, layout.width_axis), invert_order(order));
}

/// The reduced axes remain with size 1.
Traced compute_mean(Tracer& tracer, Traced view, std::vector<size_t> axes) {
  if (std::erase(axes, static_cast<size_t>(view.width_axis)) > 0) {
    view.node = tracer.append(make_elementwise(tracer.graph, view.node, OpType::width_mean));
    view.width_axis = no_axis;
  }
  Integers shape = view.tensor.shape;
  for (const size_t axis : axes) shape[axis] = 1;
  const Size channel_count = count_elements(shape), row_count = std::ssize(view.tensor.values) / channel_count;
  if (row_count == 1) return view;
  Integers order = move_axes_last(view.get_rank(), axes);
  std::rotate(order.begin(), order.end() - std::ssize(axes), order.end());
  const NodeId rows = tracer.materialize(transpose_value(view, order), channel_count);
  return make_view(tracer.append(make_pool(tracer.graph, rows, OpType::avg_pool, {.size = {row_count, 1}})), shape,
                   view.width_axis);
}

Traced import_reduce_mean(const OnnxCall& call) {
  const Traced& input = call.get_view(0);
  std::vector<size_t> axes;
  for (const int64_t axis : call.get_integers("axes", {}, 1)) axes.push_back(normalize_axis(axis, input.get_rank()));
  if (axes.empty() && call.get_integer("noop_with_empty_axes", 0) == 0) axes = list_axes_from(0, input.get_rank());
  std::ranges::sort(axes, std::greater());
  if (std::ranges::adjacent_find(axes) != axes.end()) throw Error("\"axes\" has a duplicate");
  Traced mean = compute_mean(call.tracer, input, axes);
  if (call.get_integer("keepdims", 1) != 0) return mean;
  for (const size_t axis : axes) {
    mean.tensor.shape.erase(mean.tensor.shape.begin() + static_cast<Size>(axis));
    mean.width_axis -= std::cmp_less(axis, mean.width_axis);
  }
  return mean;
}

Traced import_global_average_pool(const OnnxCall& call) {
  return compute_mean(call.tracer, call.get_view(0), list_axes_from(2, call.get_view(0).get_rank()));
}

Traced import_layer_normalization(const OnnxCall& call) {
  const Traced& input = call.get_view(0);
  const size_t axis = normalize_axis(call.get_integer("axis", -1), input.get_rank());
  require_support(std::cmp_less(input.width_axis, axis), "normalisation along the width axis");
  const NodeId rows = call.tracer.materialize(input, count_elements(std::span(input.tensor.shape).subspan(axis)));
  Node node = make_layer_norm(call.tracer.graph, rows, call.tracer.get_shape(rows).height);
  node.epsilon = call.get_number("epsilon", 1e-5F);
  node.parameters[0].values.assign(static_cast<size_t>(node.shape.channel_count), 1);
  return call.tracer.apply_affine(make_view(call.tracer.append(std::move(node)), input.tensor.shape, input.width_axis),
                                  call.get_constant(1), call.has_input(2) ? call.get_constant(2) : OnnxTensor{{}, {0}});
}

bool is_absent_or_zero(const OnnxCall& call, size_t index) {
  return !call.has_input(index) ||
         std::ranges::all_of(call.get_constant(index).values, [](float value) { return value == 0; });
}

/// A unidirectional layer becomes a bidirectional one with the same weights in both directions, of which one is read.
Traced import_recurrent(const OnnxCall& call, OpType op) {
  const bool is_gru = op == OpType::gru, is_batch_first = call.get_integer("layout", 0) != 0;
  const Traced& input = call.get_view(0);
  require_support(
      input.get_rank() == 3 && input.width_axis == is_batch_first && input.tensor.shape[!is_batch_first] == 1,
      "a sequence that is not the width axis of one line");
  require_support(
      !call.has_input(4) && is_absent_or_zero(call, 5) && is_absent_or_zero(call, 6) && is_absent_or_zero(call, 7),
      "\"sequence_lens\", an initial state or peepholes");
  const std::string direction = call.get_text("direction", "forward"),
                    cell_activations = is_gru ? "Sigmoid,Tanh" : "Sigmoid,Tanh,Tanh",
                    activations = call.get_text("activations", cell_activations.c_str());
  require_support((activations == cell_activations || activations == cell_activations + "," + cell_activations) &&
                      !call.find_argument("clip") && call.get_integer("input_forget", 0) == 0,
                  "\"activations\", \"clip\" or \"input_forget\"");
  require_support(!is_gru || call.get_integer("linear_before_reset", 0) != 0, "a \"linear_before_reset\" of 0");

  // The ONNX index of each of the graph's gates.
  const Integers gates = is_gru ? Integers{0, 1, 2} : Integers{0, 2, 3, 1};
  const int64_t direction_count = direction == "bidirectional" ? 2 : 1, gate_count = std::ssize(gates),
                unit_count = call.get_constant(2).shape.empty() ? 0 : call.get_constant(2).shape.back();
  const auto convert = [&](const OnnxTensor& tensor, int64_t part_count, int64_t row_size) {
    const OnnxTensor parts = reshape_tensor(tensor, {direction_count, part_count, gate_count, unit_count, row_size});
    return gather_slices(gather_slices(parts, 2, gates), 0, {0, -1});
  };
  Node node = make_recurrent(call.tracer.graph, call.tracer.flatten(input), op, unit_count);
  node.parameters[0].values =
      transpose_tensor(convert(call.get_constant(1), 1, input.tensor.shape[2]), {4, 0, 1, 2, 3}).values;
  node.parameters[2].values = transpose_tensor(convert(call.get_constant(2), 1, unit_count), {0, 4, 1, 2, 3}).values;
  if (call.has_input(3)) {
    const OnnxTensor biases = convert(call.get_constant(3), 2, 1);
    std::vector<float>&bias = node.parameters[1].values = gather_slices(biases, 1, {0}).values,
    recurrent_bias = gather_slices(biases, 1, {1}).values;
    // A GRU's reset gate scales the recurrent bias of its candidate.
    if (!is_gru) std::ranges::transform(bias, recurrent_bias, bias.begin(), std::plus());
    if (is_gru && std::ranges::any_of(recurrent_bias, std::identity()))
      node.parameters.push_back({"recurrent_bias", Parameter::Role::bias, node.parameters[1].shape, recurrent_bias});
  }
  Traced output = make_view(call.tracer.append(std::move(node)), {1, 2, 1, unit_count}, 0);
  if (direction_count == 1) output.tensor = gather_slices(output.tensor, 1, {direction == "reverse"});
  return is_batch_first ? transpose_value(output, {2, 0, 1, 3}) : output;
}

}  // namespace

OnnxOperators get_sequence_operators() {
  return {{"GRU", wrap_operator([](const OnnxCall& call) { return import_recurrent(call, OpType::gru); })},
          {"Gemm", wrap_operator(import_gemm)},
          {"GlobalAveragePool", wrap_operator(import_global_average_pool)},
          {"LSTM", wrap_operator([](const OnnxCall& call) { return import_recurrent(call, OpType::lstm); })},
          {"LayerNormalization", wrap_operator(import_layer_normalization)},
          {"LogSoftmax", wrap_operator(import_softmax)},
          {"MatMul", wrap_operator(import_matmul)},
          {"ReduceMean", wrap_operator(import_reduce_mean)},
          {"Softmax", wrap_operator(import_softmax)}};
}

}  // namespace midad::neural
