// The SIMD loops of the CPU back end. Each runs on the calling thread. The order of additions depends only on the
// position within a row, so a row's result does not depend on the other rows of a call.
#pragma once

#include <cstddef>

#pragma GCC visibility push(default)
namespace midad::kernels {

using Size = std::ptrdiff_t;

/// "AVX-512", "AVX2" or "portable".
const char* get_instruction_set();

/// A matrix with arbitrary strides.
struct MatrixView {
  const float* data;
  Size row_stride, column_stride = 1;

  MatrixView transpose() const { return {data, column_stride, row_stride}; }
  MatrixView get_submatrix(Size row, Size column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
};

/// A packed matrix may be split at multiples of this many columns; column c then starts at element c * row_count.
inline constexpr Size column_block_size = 64;
Size get_packed_size(Size row_count, Size column_count);
void pack_matrix(MatrixView matrix, Size row_count, Size column_count, float* packed);

struct Gemm {
  Size row_count, column_count, depth;
  const float* bias = nullptr;  ///< One value per column.
  bool accumulate = false;      ///< Adds to the result, and ignores `bias`.
  bool has_relu = false;
  /// If set, each float of both operands holds two INT16 values, `depth` counts pairs, and each column's sum is
  /// multiplied by its scale.
  const float* column_scales = nullptr;
  /// If also set, each float holds four INT8 values, and each row's sums are multiplied by its scale too.
  const float* row_scales = nullptr;
  /// If set, column k of an FP32 left operand is at this offset in its row, instead of at k * column_stride.
  const Size* column_offsets = nullptr;
};
/// result = left (row_count by depth) times right (depth by column_count, packed). An integer `left` has a
/// column_stride of 1.
void multiply_matrices(MatrixView left, const float* right, float* result, Size result_stride, const Gemm& gemm);

/// The largest magnitude of an INT16 value in the left operand.
inline constexpr float max_int16_level = 16383;
/// Rounds gain * values, with saturation, into `count` / 2 pairs.
void quantize_int16(const float* values, Size count, float gain, float* pairs);
/// Quantises a packed matrix with an even `row_count`, with the smallest steps for which no sum can overflow.
/// `gain` is that of the left operand. `scales` receives get_packed_size(1, column_count) values.
void quantize_weights_int16(const float* packed, Size row_count, Size column_count, float gain, float* pairs,
                            float* scales);

/// Whether INT8 products of this depth are available, and faster than INT16 ones, on this processor.
bool supports_int8(Size depth);
/// Quantises each row with its own scale.
void quantize_rows_int8(const float* values, Size row_count, Size depth, float* quads, float* row_scales);
Size get_int8_scale_count(Size row_count, Size column_count);
/// Quantises a packed matrix. `scales` receives get_int8_scale_count(row_count, column_count) values.
void quantize_weights_int8(const float* packed, Size row_count, Size column_count, float* quads, float* scales);

// Winograd's F(4x4, 3x3): a tile of 4 by 4 outputs costs 36 multiplications per pair of channels instead of 144.
inline constexpr Size tile_size = 4, tile_point_count = 36;

/// A tile's position in a line that is stored as [x][y][channel].
struct Tile {
  Size line_start;  ///< The line's first column in the batch.
  int line_width, x, y;
};
/// Tiles of a batch. Their transforms are stored as [tile][point][channel], with `stride` between tiles.
struct TileRange {
  const Tile* tiles;
  Size count, height, channel_count, stride;
};
/// With a non-zero `gain`, the result is quantised as by quantize_int16.
void transform_input(const TileRange& range, const float* image, float* transformed, float gain = 0);
/// The ratio by which the transform of a non-negative image can exceed its maximum.
inline constexpr float max_transform_gain = 50;
/// `image` starts at the first tile.
void transform_output(const TileRange& range, const float* transformed, const float* bias, bool has_relu, float* image);
/// The transpose of transform_output.
void transform_output_gradient(const TileRange& range, const float* image, float* transformed);
/// Elementwise from 9 arrays to 36. The arrays are `stride` apart, and hold `count` elements.
void transform_weights(const float* taps, float* points, Size count, Size stride);
/// The transpose of transform_weights.
void transform_weight_gradient(const float* points, float* taps, Size count, Size stride);

/// Pooling with windows that do not overlap.
struct Pooling {
  Size column_count;  ///< Of the output.
  Size height, channel_count, window_height, window_width;
};
void compute_max_pool(const Pooling& pooling, const float* input, float* output);
/// Writes the input gradient of every position inside a window; the first maximum receives all of it.
void compute_max_pool_gradient(const Pooling& pooling, const float* input, const float* output,
                               const float* output_gradient, float* input_gradient);

/// y = scale * x + shift for each channel, and optionally max(y, 0).
struct Scaling {
  Size row_count, channel_count;
  const float *scale, *shift;
  bool has_relu;
};
void scale_channels(const Scaling& scaling, const float* x, float* y);
/// For each channel, the sums of x and of x squared.
void compute_channel_moments(const float* x, Size row_count, Size channel_count, float* sums, float* squares);
/// With g the gradient of y, masked by the ReLU: for each channel, the sums of g and of g * x.
void sum_scaling_gradients(const Scaling& scaling, const float* x, const float* gradient, float* sums, float* products);
/// result = scale * g + slope * x + offset.
void compute_scaling_gradient(const Scaling& scaling, const float* x, const float* gradient, const float* slope,
                              const float* offset, float* result);
/// result = gradient where `output` is positive, and 0 elsewhere.
void compute_relu_gradient(const float* output, const float* gradient, Size count, float* result);

/// Normalises each row to mean 0 and variance 1, with `epsilon` added to the variance, and then scales its channels.
void normalize_rows(const Scaling& scaling, float epsilon, const float* x, float* y);
/// Replaces y's gradient by x's. For each channel, `sums` receives the shift's gradient and `products` the scale's.
void compute_normalization_gradient(const Scaling& scaling, float epsilon, const float* x, float* gradient, float* sums,
                                    float* products);

void add_arrays(const float* a, const float* b, Size count, bool has_relu, float* sum);
void copy_rows(const float* source, Size source_stride, Size row_count, Size column_count, float* destination,
               Size destination_stride);
/// y = x * sigmoid(logit), with one logit for each row.
void apply_gate(const float* x, const float* logits, Size row_count, Size channel_count, float* y);
void compute_gate_gradient(const float* x, const float* logits, const float* y_gradient, Size row_count,
                           Size channel_count, float* logit_gradient);
/// Rounds to the nearest IEEE 754 half.
void convert_to_fp16(const float* values, Size count, void* halves);
void convert_from_fp16(const void* halves, Size count, float* values);

/// One time step of one line. An LSTM's gates are input, forget, candidate and output. A GRU's are update, reset and
/// candidate, and its `cell` is the candidate's recurrent term, which the reset gate scales.
struct CellStep {
  Size unit_count;
  float* gates;      ///< Holds the input projection, and receives the activations if `saves_gates`.
  float* recurrent;  ///< The recurrent product. It may be overwritten.
  const float* previous_cell;
  float *cell, *hidden;  ///< `hidden` holds the state before the step.
  bool saves_gates;
  const float* next_gates;  ///< Only prefetched.
};
void compute_lstm_step(const CellStep& step);
void compute_gru_step(const CellStep& step);

struct CellStepGradient {
  Size unit_count;
  float* gates;  ///< The activations, which are replaced by the gradients of the pre-activations.
  const float *previous_cell, *previous_hidden;
  float* cell;  ///< A GRU's is replaced by its gradient.
  const float *output_gradient, *recurrent_gradient;
  float* state_gradient;  ///< The gradient that reaches the previous step without passing the recurrent weights.
};
void compute_lstm_step_gradient(const CellStepGradient& step);
void compute_gru_step_gradient(const CellStepGradient& step);

/// In each row, replaces the scores by the softmax of scale * score - slope * |first_row + row - column|.
void compute_attention_weights(float* scores, Size first_row, Size row_count, Size column_count, float scale,
                               float slope);
/// Replaces the gradient of the weights by that of their scores.
void compute_softmax_gradient(const float* weights, Size row_count, Size column_count, float scale, float* gradient);

void compute_log_softmax(const float* logits, float* result, Size row_count, Size class_count);
/// The negative log-likelihood of the labels, by forward-backward with class 0 as the blank. Writes the gradient of
/// the logits. If `frame_count` is too small for the labels, the loss is infinite and the gradient zero.
double compute_ctc_loss(const float* logits, Size frame_count, Size class_count, const int* labels, Size label_count,
                        float* gradient);

/// With g = gradient_scale * gradient + coupled_decay * w, and the moments m and v:
///   m = first_decay * m + first_gain * g;  v = second_decay * v + (1 - second_decay) * g * g;
///   w = weight_scale * w - rate * m / (sqrt(second_scale * v) + epsilon).
struct UpdateRule {
  float gradient_scale, coupled_decay, first_decay, first_gain, second_decay, second_scale, epsilon, weight_scale, rate;
};
void update_weights(const UpdateRule& rule, float* weights, const float* gradient, float* first_moments,
                    float* second_moments, Size count);
double sum_squares(const float* values, Size count);

}  // namespace midad::kernels
#pragma GCC visibility pop
