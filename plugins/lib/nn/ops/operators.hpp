// The operators, independent of any back end: their shapes, their parameters, and what their gradients read.
#pragma once

#include <midad/random.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

struct OpTraits {
  bool has_weights = false;           ///< Parameter 0 is a matrix whose last axis is the outputs; 1 is the bias.
  bool is_channelwise = false;        ///< Each output channel depends only on the same channel of its only input.
  bool is_in_place = false;           ///< The output may alias the first input.
  bool is_gradient_in_place = false;  ///< The input's gradient may alias the output's.
  bool can_fuse_relu = false;
  bool gradient_reads_inputs = false, gradient_reads_output = false;
};
OpTraits get_traits(OpType op);
inline bool is_recurrent(OpType op) { return op == OpType::lstm || op == OpType::gru; }

// Each of the following returns a node to append to `graph`, and throws if an input's shape does not fit.
// Parameters have no values yet.

/// The weights are [x][y][input channel][filter].
Node make_conv(const Graph& graph, NodeId input, Size filter_count, const Window& window);
/// The weights are [x][y][1][channel].
Node make_depthwise_conv(const Graph& graph, NodeId input, const Window& window);
Node make_pool(const Graph& graph, NodeId input, OpType op, const Window& window);
/// Multiplies all rows and channels of a column by a matrix.
Node make_linear(const Graph& graph, NodeId input, Size unit_count);
/// A bidirectional LSTM or GRU. The weights are [input][direction][gate][unit], and the recurrent weights
/// [direction][unit][gate][unit]. A fourth parameter, if there is one, is a bias on the recurrent product.
Node make_recurrent(const Graph& graph, NodeId input, OpType op, Size unit_count);
/// Self-attention along a line. Each input column holds its queries, keys and values, in that order. Instead of
/// position codes, each head penalises distance linearly (ALiBi; Press et al., 2022).
Node make_attention(const Graph& graph, NodeId input, Size head_count);
/// Divides each column into `row_count` equal parts, and normalises each.
Node make_layer_norm(const Graph& graph, NodeId input, Size row_count = 1);
Node make_batch_norm(const Graph& graph, NodeId input);
/// An operator without parameters whose output has the shape of its input.
Node make_elementwise(const Graph& graph, NodeId input, OpType op);
/// Rearranges the values of each column.
Node make_gather(NodeId input, std::vector<Size> indices, Shape shape);
/// `add` and `multiply` take two inputs, `concat` joins the channels of any number, and `gate` multiplies each pixel of
/// its first input by the sigmoid of its second input's only channel.
Node make_join(const Graph& graph, const std::vector<NodeId>& inputs, OpType op);

/// Call it after fusion: a fused ReLU doubles the variance of the weights (He et al., 2015).
void initialize_parameters(Node& node, Random& random);

/// A batch norm with fixed statistics: y = scale * x + shift.
struct ChannelAffine {
  std::vector<float> inverse_deviation, scale, shift;
};
ChannelAffine compute_batch_norm_affine(const Node& node, std::span<const float> mean, std::span<const float> variance);

}  // namespace midad::neural
