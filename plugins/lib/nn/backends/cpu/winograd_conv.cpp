// 3 by 3 convolution with stride 1 and padding 1, by Winograd's F(4x4, 3x3).
#include "lib/nn/backends/cpu/conv.hpp"

namespace midad::neural::cpu {
namespace {

using kernels::tile_point_count;
using kernels::tile_size;
using Tiles = std::vector<kernels::Tile>;

// One cache line between tiles, and between points, spreads them over the cache sets.
constexpr Size stride_padding = 16;

Tiles list_tiles(const Activations& batch) {
  Tiles tiles;
  for (size_t line = 0; line < batch.get_line_count(); ++line) {
    const auto width = static_cast<int>(batch.get_width(line));
    for (int x = 0; x < width; x += tile_size) {
      for (int y = 0; y < batch.shape.height; y += tile_size) tiles.push_back({batch.line_starts[line], width, x, y});
    }
  }
  return tiles;
}

Size get_tile_stride(Size point_size) { return tile_point_count * point_size + stride_padding; }

kernels::TileRange get_tile_range(const Tiles& tiles, Size first, Size count, Shape shape) {
  return {tiles.data() + first, count, shape.height, shape.channel_count, get_tile_stride(shape.channel_count)};
}

/// The size of equal blocks of about `max_size` or less that cover `total`, rounded up to a multiple of `alignment`.
Size balance_block_size(Size total, Size max_size, Size alignment = 6) {
  return count_blocks(count_blocks(total, std::max<Size>(1, count_blocks(total, max_size))), alignment) * alignment;
}

/// A convolution's weights as one packed matrix for each of the 36 points.
class TransformedWeights {
 public:
  /// get_tap(i) is the matrix of kernel position i. If `input_range` is not 0, products use INT16.
  void pack(const std::function<kernels::MatrixView(Size)>& get_tap, Size input_size, Size output_size,
            float input_range = 0) {
    // The transform is elementwise, so the transforms of packed taps are packed too.
    const Size size = kernels::get_packed_size(input_size, output_size), stride = size + stride_padding;
    Buffer taps;
    taps.resize(9 * stride);
    float* const points = values_.resize(tile_point_count * stride);
    for_each_block(9, 1, [&](Size index, Size) {
      kernels::pack_matrix(get_tap(index), input_size, output_size, taps.data() + index * stride);
    });
    for_each_block(size, 2048, [&](Size first, Size count) {
      kernels::transform_weights(taps.data() + first, points + first, count, stride);
    });

    int16_gain_ = get_int16_gain(input_range * kernels::max_transform_gain, input_size);
    output_size_ = output_size;
    depth_ = int16_gain_ > 0 ? input_size / 2 : input_size;
    stride_ = kernels::get_packed_size(depth_, output_size) + stride_padding;
    if (int16_gain_ == 0) return;
    const Buffer float_values = std::exchange(values_, {});
    const Size scale_count = kernels::get_packed_size(1, output_size);
    values_.resize(tile_point_count * stride_);
    scales_.resize(tile_point_count * scale_count);
    for_each_block(tile_point_count, 1, [&](Size point, Size) {
      kernels::quantize_weights_int16(points + point * stride, input_size, output_size, int16_gain_,
                                      values_.data() + point * stride_, scales_.data() + point * scale_count);
    });
  }

  /// Calls write_tiles(tiles, products) for each column of tiles.
  void convolve(const Activations& input,
                const std::function<void(const kernels::TileRange&, const float*)>& write_tiles) const {
    const Size scale_count = kernels::get_packed_size(1, output_size_),
               tiles_per_column = count_blocks(input.shape.height, tile_size);
    const Shape output_shape{input.shape.height, output_size_};
    const Tiles tiles = list_tiles(input);
    // Small weights stay in the cache beside a few tiles. Loading large ones is amortised over more tiles.
    const Size weight_size = depth_ * output_size_;
    const Size max_tile_count = weight_size <= 64 * 64 ? 24 : weight_size <= 128 * 128 ? 48 : 96;
    const Size alignment = tiles_per_column <= 6 ? std::lcm(tiles_per_column, 6) : tiles_per_column;
    const Size block_size = balance_block_size(std::ssize(tiles), max_tile_count, alignment);
    for_each_block(std::ssize(tiles), block_size, [&](Size first, Size count) {
      kernels::TileRange input_tiles = get_tile_range(tiles, first, count, input.shape);
      input_tiles.stride = get_tile_stride(depth_);
      const Size product_stride = get_tile_stride(output_size_);
      thread_local Buffer scratch;
      float* const products = scratch.resize(count * (input_tiles.stride + product_stride));
      float* const transformed = products + count * product_stride;
      kernels::transform_input(input_tiles, input.data, transformed, int16_gain_);
      kernels::Gemm gemm{count, output_size_, depth_};
      for (Size point = 0; point < tile_point_count; ++point) {
        if (int16_gain_ > 0) gemm.column_scales = scales_.data() + point * scale_count;
        kernels::multiply_matrices({transformed + point * depth_, input_tiles.stride}, values_.data() + point * stride_,
                                   products + point * output_size_, product_stride, gemm);
      }
      for (Size tile = 0; tile < count; tile += tiles_per_column)
        write_tiles(get_tile_range(tiles, first + tile, tiles_per_column, output_shape),
                    products + tile * product_stride);
    });
  }

 private:
  Buffer values_, scales_;
  Size depth_ = 0, output_size_ = 0, stride_ = 0;
  float int16_gain_ = 0;
};

class WinogradConvKernel : public ConvKernel {
 public:
  using ConvKernel::ConvKernel;

  void pack_weights(bool is_training) override {
    const Size channel_count = input_shape_.channel_count;
    const auto get_tap = [&](Size index) {
      return kernels::MatrixView{weights_.values.data() + index * channel_count * output_size_, output_size_};
    };
    forward_weights_.pack(get_tap, channel_count, output_size_, node_.input_range);
    // The input's gradient is a convolution with the taps reversed and transposed.
    if (is_training)
      backward_weights_.pack([&](Size index) { return get_tap(8 - index).transpose(); }, output_size_, channel_count);
  }

  void infer(Operands inputs, const Activations& output) const override {
    const std::span<const Size> starts = inputs[0].line_starts;
    forward_weights_.convolve(inputs[0], [&](const kernels::TileRange& column, const float* products) {
      const kernels::Tile& tile = column.tiles[0];
      const auto line = static_cast<size_t>(std::ranges::lower_bound(starts, tile.line_start) - starts.begin());
      const Size count = std::min<Size>(tile_size, tile.line_width - tile.x);
      write_columns(output, line, tile.x, count, [&](float* result) {
        kernels::transform_output(column, products, bias_.values.data(), node_.has_relu, result);
        apply_fused_activation(result, count * unpooled_height_ * output_size_);
      });
    });
  }

  void backward(const GradientOperands& operands) override {
    const Activations& output_gradient = operands.output_gradient;
    backpropagate_bias(operands.output.data, output_gradient.get_pixel_count(), output_gradient.data);
    if (weights_.is_trainable()) backpropagate_weights(operands.inputs[0], output_gradient);
    if (!operands.input_gradient.data) return;
    backward_weights_.convolve(output_gradient, [&](const kernels::TileRange& column, const float* products) {
      kernels::transform_output(column, products, nullptr, false,
                                operands.input_gradient.get_column(column.tiles->line_start + column.tiles->x));
    });
  }

 private:
  void backpropagate_weights(const Activations& input, const Activations& output_gradient) {
    const Size channel_count = input_shape_.channel_count, size = channel_count * output_size_;
    const Size input_stride = get_tile_stride(channel_count), gradient_stride = get_tile_stride(output_size_);
    const Tiles tiles = list_tiles(input);
    // A small layer splits its tiles into parts, whose partial sums each fit one core's cache. A large layer has few
    // parts, and is parallel within each.
    const Size tiles_per_part = balance_block_size(std::ssize(tiles), std::max(std::ssize(tiles) / 8 + 1, size / 16));
    const Size part_count = count_blocks(std::ssize(tiles), tiles_per_part);
    const bool is_nested = part_count < 4;
    std::vector<std::vector<float>> partial_gradients(static_cast<size_t>(part_count));
    for_each_block(std::ssize(tiles), tiles_per_part, [&](Size begin, Size length) {
      const Size chunk_size = balance_block_size(length, is_nested ? 192 : 48);
      thread_local Buffer scratch;
      float* const sums = scratch.resize(tile_point_count * size + chunk_size * (input_stride + gradient_stride));
      float* const input_points = sums + tile_point_count * size;
      float* const gradient_points = input_points + chunk_size * input_stride;
      for (Size first = begin; first < begin + length; first += chunk_size) {
        const Size count = std::min(chunk_size, begin + length - first);
        for_each_block(count, is_nested ? 12 : count, [&](Size offset, Size tile_count) {
          kernels::transform_input(get_tile_range(tiles, first + offset, tile_count, input.shape), input.data,
                                   input_points + offset * input_stride);
          kernels::transform_output_gradient(get_tile_range(tiles, first + offset, tile_count, output_gradient.shape),
                                             output_gradient.data, gradient_points + offset * gradient_stride);
        });
        for_each_block(tile_point_count, is_nested ? 1 : tile_point_count, [&](Size first_point, Size point_count) {
          thread_local Buffer packed;
          packed.resize(kernels::get_packed_size(count, output_size_));
          for (Size point = first_point; point < first_point + point_count; ++point) {
            kernels::pack_matrix({gradient_points + point * output_size_, gradient_stride}, count, output_size_,
                                 packed.data());
            kernels::multiply_matrices({input_points + point * channel_count, 1, input_stride}, packed.data(),
                                       sums + point * size, output_size_,
                                       {channel_count, output_size_, count, nullptr, first > begin});
          }
        });
      }
      std::vector<float>& taps =
          begin == 0 ? weights_.gradient : partial_gradients[static_cast<size_t>(begin / tiles_per_part)];
      taps.resize(static_cast<size_t>(9 * size));
      for_each_block(size, is_nested ? 2048 : size, [&](Size first, Size count) {
        kernels::transform_weight_gradient(sums + first, taps.data() + first, count, size);
      });
    });
    for (const std::vector<float>& part : partial_gradients)
      kernels::add_arrays(part.data(), weights_.gradient.data(), std::ssize(part), false, weights_.gradient.data());
  }

  TransformedWeights forward_weights_, backward_weights_;
};

}  // namespace

std::unique_ptr<Kernel> create_winograd_conv(Node& node, Shape input_shape) {
  return std::make_unique<WinogradConvKernel>(node, input_shape);
}

}  // namespace midad::neural::cpu
