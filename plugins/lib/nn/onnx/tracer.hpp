// The state of an ONNX import. The importer evaluates constants, and represents every other ONNX tensor as a view of a
// graph node, so that transposing, reshaping and slicing cost nothing until an operator needs another memory layout.
#pragma once

#include <memory>

#include "lib/nn/onnx/reader.hpp"

namespace midad::neural {

inline constexpr Size no_axis = -1;

struct AttentionScores;

/// The value of an ONNX tensor.
struct Traced {
  /// A constant's values. For a view, the index of each element in a column of `node`, with size 1 on `width_axis`.
  OnnxTensor tensor;
  NodeId node = no_node;
  Size width_axis = no_axis;  ///< Without one, `node` has one column for each line.
  std::shared_ptr<const AttentionScores> scores =
      {};  ///< If set, the tensor has two width axes, and nothing else is set.
  /// For a constant that is computed from the width: its values for each of Tracer::get_probe_widths. `tensor` has NaN
  /// where they differ.
  std::vector<OnnxTensor> probes = {};

  bool is_constant() const { return node == no_node && !scores; }
  Size get_rank() const { return tensor.get_rank(); }
};

/// scale * queries * keys, which may only lead to an `attention` node.
struct AttentionScores {
  Traced queries, keys;  ///< Both are [heads..., width, features].
  float scale = 1;
  bool is_normalized = false;  ///< By a softmax over the keys.
};

/// Throws UnsupportedOnnx, naming `feature`, unless `condition` holds.
void require_support(bool condition, const char* feature);

Traced transpose_value(const Traced& value, const Integers& order);
/// The order that moves `axes` to the end.
Integers move_axes_last(Size rank, const std::vector<size_t>& axes);
Integers invert_order(const Integers& order);

/// Builds the graph.
class Tracer {
 public:
  /// `fixed_width` is 0 if the input's width is dynamic.
  Tracer(Shape input_shape, Size fixed_width) : graph(input_shape), fixed_width_(fixed_width) {}

  Graph graph;

  /// Parameters without values get zeros.
  NodeId append(Node node);
  Shape get_shape(NodeId id) const { return graph.nodes[id].shape; }
  /// The input widths at which shape arithmetic is evaluated, to find out whether its result depends on the width.
  std::vector<Size> get_probe_widths() const;
  /// For `input_width`, or for the fixed width if that is 0. NaN if there is neither.
  float get_width(const Traced& view, Size input_width) const;

  /// A node whose columns hold the view's elements in row-major order, as rows of `channel_count`.
  NodeId materialize(const Traced& view, Size channel_count);
  /// As `materialize`, with any division into rows and channels.
  NodeId flatten(const Traced& view);
  /// The same tensor as a view that has each element of its node exactly once.
  Traced make_dense(const Traced& view);
  /// A node whose columns hold the elements of `source` where the dense view `layout` has them. Both have one shape.
  NodeId align(const Traced& source, const Traced& layout);

  Traced apply_activation(const Traced& view, const Activation& activation);
  /// scale * view + shift, with constants that broadcast to the view's shape.
  Traced apply_affine(const Traced& view, const OnnxTensor& scale, const OnnxTensor& shift);

  /// Counts values against the limit on the work of one import.
  void count_values(Size count);

 private:
  NodeId gather(NodeId source, const std::vector<float>& indices, Shape shape);

  Size fixed_width_, value_count_ = 0;
};

/// A view of all elements of `node`, in row-major order.
inline Traced make_view(NodeId node, const Integers& shape, Size width_axis) {
  return {make_index_tensor(shape), node, width_axis};
}

/// The arguments of one ONNX node.
struct OnnxCall {
  Tracer& tracer;
  const OnnxNode& node;
  int64_t opset_version;
  std::vector<const Traced*> inputs;  ///< Null where omitted.

  Size probe_width = 0;  ///< If not 0, the input's width.

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index]; }
  /// Of any kind.
  const Traced& get_operand(size_t index) const;
  /// A constant or a view.
  const Traced& get_input(size_t index) const;
  const Traced& get_view(size_t index) const;
  const OnnxTensor& get_constant(size_t index) const;

  /// The constant input `index` or, as in older opsets, the attribute `name`; null if there is neither.
  const OnnxTensor* find_argument(const char* name, size_t index = SIZE_MAX) const;
  Integers get_integers(const char* name, const Integers& fallback, size_t index = SIZE_MAX) const;
  int64_t get_integer(const char* name, int64_t fallback) const;
  float get_number(const char* name, float fallback, size_t index = SIZE_MAX) const;
  std::string get_text(const char* name, const char* fallback) const;
};

/// Each returns the values of the node's leading outputs.
using OnnxOperators = std::map<std::string_view, std::function<std::vector<Traced>(const OnnxCall&)>>;
OnnxOperators get_shape_operators();
OnnxOperators get_arithmetic_operators();
OnnxOperators get_image_operators();
OnnxOperators get_sequence_operators();

/// Wraps an operator with one output.
inline OnnxOperators::mapped_type wrap_operator(std::function<Traced(const OnnxCall&)> function) {
  return [function = std::move(function)](const OnnxCall& call) {
    std::vector<Traced> outputs;
    outputs.push_back(function(call));
    return outputs;
  };
}

}  // namespace midad::neural
