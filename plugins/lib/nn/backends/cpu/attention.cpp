// Multi-head self-attention within each line.
#include "lib/nn/backends/cpu/linear.hpp"

namespace midad::neural::cpu {
namespace {

using kernels::MatrixView;
using kernels::multiply_matrices;

/// Queries are processed in blocks, so that the memory for attention weights is linear in the line's width.
constexpr Size query_block_size = 96;

const float* pack_into(Buffer& buffer, MatrixView matrix, Size row_count, Size column_count) {
  kernels::pack_matrix(matrix, row_count, column_count,
                       buffer.resize(kernels::get_packed_size(row_count, column_count)));
  return buffer.data();
}

/// One head of one line.
struct Head {
  size_t line;
  Size frame_count, size, first_channel;
  MatrixView queries, keys, values;
  float scale, slope;

  /// Calls body(first, count, weights) for each block of queries, with a row of `frame_count` weights for each query.
  template <class Body>
  void for_each_query_block(const Body& body) const {
    thread_local Buffer packed_keys, weights;
    pack_into(packed_keys, keys.transpose(), size, frame_count);
    weights.resize(query_block_size * frame_count);
    for (Size first = 0; first < frame_count; first += query_block_size) {
      const Size count = std::min(query_block_size, frame_count - first);
      multiply_matrices(queries.get_submatrix(first, 0), packed_keys.data(), weights.data(), frame_count,
                        {count, frame_count, size});
      kernels::compute_attention_weights(weights.data(), first, count, frame_count, scale, slope);
      body(first, count, MatrixView{weights.data(), frame_count});
    }
  }
};

class AttentionKernel : public Kernel {
 public:
  explicit AttentionKernel(Node& node) : Kernel(node), unit_count_(node.shape.channel_count) {}

  void infer(Operands inputs, const Activations& output) const override {
    for_each_head(inputs[0], [&](const Head& head) {
      thread_local Buffer values;
      pack_into(values, head.values, head.frame_count, head.size);
      head.for_each_query_block([&](Size first, Size count, MatrixView weights) {
        multiply_matrices(weights, values.data(), output.get_line(head.line) + first * unit_count_ + head.first_channel,
                          unit_count_, {count, head.size, head.frame_count});
      });
    });
  }

  void backward(const GradientOperands& operands) override {
    for_each_head(operands.inputs[0], [&](const Head& head) {
      const Size frame_count = head.frame_count, size = head.size, stride = 3 * unit_count_;
      thread_local Buffer keys, values, block, score_buffer;
      pack_into(keys, head.keys, frame_count, size);
      pack_into(values, head.values.transpose(), size, frame_count);
      const MatrixView score_gradient{score_buffer.resize(query_block_size * frame_count), frame_count};
      float* const query_gradient = operands.input_gradient.get_line(head.line) + head.first_channel;
      float *const key_gradient = query_gradient + unit_count_, *const value_gradient = key_gradient + unit_count_;
      head.for_each_query_block([&](Size first, Size count, MatrixView weights) {
        const MatrixView output_gradient{
            operands.output_gradient.get_line(head.line) + first * unit_count_ + head.first_channel, unit_count_};
        const kernels::Gemm sum_over_queries{frame_count, size, count, nullptr, first > 0};
        multiply_matrices(weights.transpose(), pack_into(block, output_gradient, count, size), value_gradient, stride,
                          sum_over_queries);
        multiply_matrices(output_gradient, values.data(), score_buffer.data(), frame_count, {count, frame_count, size});
        kernels::compute_softmax_gradient(weights.data, count, frame_count, head.scale, score_buffer.data());
        multiply_matrices(score_gradient, keys.data(), query_gradient + first * stride, stride,
                          {count, size, frame_count});
        multiply_matrices(score_gradient.transpose(),
                          pack_into(block, head.queries.get_submatrix(first, 0), count, size), key_gradient, stride,
                          sum_over_queries);
      });
    });
  }

 private:
  void for_each_head(const Activations& input, const std::function<void(const Head&)>& body) const {
    const Size head_count = std::ssize(node_.attention_slopes), head_size = unit_count_ / head_count;
    for_each_block(static_cast<Size>(input.get_line_count()) * head_count, 1, [&](Size task, Size) {
      const auto line = static_cast<size_t>(task / head_count);
      const Size head = task % head_count;
      const MatrixView queries{input.get_line(line) + head * head_size, 3 * unit_count_};
      body({line, input.get_width(line), head_size, head * head_size, queries, queries.get_submatrix(0, unit_count_),
            queries.get_submatrix(0, 2 * unit_count_), node_.attention_scale,
            node_.attention_slopes[static_cast<size_t>(head)]});
    });
  }

  const Size unit_count_;
};

}  // namespace

std::unique_ptr<Kernel> create_attention(Node& node, Shape) { return std::make_unique<AttentionKernel>(node); }

}  // namespace midad::neural::cpu
