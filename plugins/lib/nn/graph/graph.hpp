// A network as a graph of operators. Every tensor is a batch of lines, stored as [x][y][channel] without padding. Its
// height and channel count are static, and its width is a function of the input's width.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <string>
#include <vector>

#include "lib/nn/graph/activation.hpp"

namespace midad::neural {

using Size = std::ptrdiff_t;
using NodeId = size_t;
inline constexpr NodeId no_node = SIZE_MAX;

/// The largest input width that a network may require for one output frame.
inline constexpr Size max_receptive_width = 1 << 12;

/// The dimensions of one column of a tensor.
struct Shape {
  Size height = 1, channel_count = 1;

  Size size() const { return height * channel_count; }
  bool operator==(const Shape&) const = default;
};

/// {height, width}
using Extent = std::array<Size, 2>;

/// The geometry of a convolution or pooling.
struct Window {
  Extent size{1, 1}, stride{1, 1}, padding_before{0, 0}, padding_after{0, 0};

  /// The number of window positions along `axis` in an input of `length`.
  Size count_positions(size_t axis, Size length) const;
  bool operator==(const Window&) const = default;
};

struct Parameter {
  enum class Role { weight, bias, statistic };  ///< Only weights decay, and statistics have no gradient.
  std::string name;
  Role role;
  std::vector<int64_t> shape;
  std::vector<float> values = {}, gradient = {};
  Size frozen_column_count = 0;  ///< Training does not change this many leading elements of the last axis.

  Size size() const { return std::accumulate(shape.begin(), shape.end(), Size{1}, std::multiplies()); }
  bool is_trainable() const { return role != Role::statistic && frozen_column_count < shape.back(); }
};

enum class OpType {
  input,
  conv,
  depthwise_conv,
  linear,
  lstm,
  gru,
  attention,
  layer_norm,
  batch_norm,
  max_pool,
  avg_pool,
  width_mean,  ///< The mean of a line's columns, as a line of one column.
  relu,
  activation,
  softmax,  ///< Over the channels.
  dropout,
  add,
  multiply,
  concat,
  gate,
  gather,
  // Only derive_gradients creates the following.
  output_gradient,  ///< Written by the loss.
  to_fp16,
  from_fp16,
  recompute,  ///< Repeats the forward pass of `source`.
  gradient,   ///< The backward pass of `source`, for the input `input_index` and for the parameters.
};

/// An operator and its only output tensor.
struct Node {
  OpType op;
  std::vector<NodeId> inputs = {};
  Shape shape = {};
  std::vector<Parameter> parameters = {};
  std::vector<int> layer_path = {};  ///< The indices of its layer in the nested layer lists.

  Window window = {};           ///< Convolutions and pooling.
  bool counts_padding = false;  ///< avg_pool: padding counts as zeros.
  Activation activation = {};   ///< activation; or, in inference, fused into an operator with weights.
  bool is_broadcast = false;    ///< multiply: the second input has one column for each line.
  std::vector<Size> indices =
      {};                 ///< gather: for each value of `width_factor` output columns, its index in an input column.
  Size width_factor = 1;  ///< gather: output columns per input column.
  float attention_scale = 1;  ///< attention: the factor on the dot products.
  std::vector<float> attention_slopes =
      {};                               ///< attention: what each head subtracts from a score per frame of distance.
  float epsilon = 1e-5F;                ///< batch_norm and layer_norm: added to the variance.
  bool has_frozen_statistics = false;   ///< batch_norm: training uses the stored statistics, and does not update them.
  double dropout_rate = 0;              ///< dropout.
  std::vector<int> random_stream = {};  ///< dropout: the indices with which the step's generator is forked.

  // Passes set the following.
  bool has_relu = false;   ///< A fused ReLU.
  Extent pool_size{1, 1};  ///< conv: a fused max-pool.
  float input_range = 0;   ///< If not 0, the calibrated magnitude of the input, which enables integer products.
  Size state_size = 0;     ///< The floats per column that follow the output in memory, for the backward pass.
  NodeId source = no_node;
  size_t input_index = 0;

  bool is_trainable() const;
  /// For a node that is no gradient. `input_width` is the width of the first input.
  Size get_output_width(Size input_width) const;
};

/// Node 0 is the input, and each node follows its inputs. A pass may leave nodes that no output depends on.
struct Graph {
  std::vector<Node> nodes;
  std::vector<NodeId> outputs = {};

  explicit Graph(Shape input_shape) : nodes{{OpType::input, {}, input_shape}} {}

  NodeId append(Node node);
  /// Redirects the consumers of `id` to `replacement`, and detaches `id` from its inputs.
  void replace_node(NodeId id, NodeId replacement);
  /// The node that reads `id`; `no_node` if there are several reads, or if `id` is an output.
  NodeId find_only_consumer(NodeId id) const;
  /// The nodes that `roots` depend on, and `roots`, in execution order.
  std::vector<NodeId> find_dependencies(std::span<const NodeId> roots) const;
  /// Renumbers the remaining nodes.
  void remove_unused_nodes();
  /// The nodes with parameters, ordered by `layer_path`.
  std::vector<Node*> get_parameterized_nodes();

  /// The nodes that change the width between the input and `id`, in execution order.
  std::vector<NodeId> find_width_chain(NodeId id) const;
  Size compute_width(std::span<const NodeId> width_chain, Size input_width) const;
};

}  // namespace midad::neural
