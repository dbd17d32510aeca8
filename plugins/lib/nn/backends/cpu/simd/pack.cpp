// Packs and quantises the operands of a matrix product: FP32, pairs of INT16, or quads of INT8.
#include "lib/nn/backends/cpu/simd/panels.hpp"

namespace midad::kernels {
namespace {

/// Calls body(column, get_offset, stride) for each packet of columns. It starts at get_offset(row_count) in a packed
/// matrix.
template <class Body>
void for_each_column_packet(Size column_count, const Body& body) {
  for (Size column = 0; column < column_count; column += lane_count) {
    const Size first = column / panel_width * panel_width;
    body(
        column, [=](Size row_count) { return first * row_count + column - first; },
        round_up_to_packet(std::min(panel_width, column_count - first)));
  }
}

Int32Packet round_to_int32(const Packet& value) {
  return __builtin_convertvector(Eigen::internal::print(value), Int32Packet);
}

Packet join_bytes(const Int32Packet& a, const Int32Packet& b, const Int32Packet& c, const Int32Packet& d) {
  return bit_cast<Packet>((a & 0xFF) + (b & 0xFF) * 0x100 + (c & 0xFF) * 0x10000 + d * 0x1000000);
}

}  // namespace

Size get_packed_size(Size row_count, Size column_count) { return row_count * round_up_to_packet(column_count); }

void pack_matrix(MatrixView matrix, Size row_count, Size column_count, float* packed) {
  for (Size first = 0; first < column_count; first += panel_width) {
    const Size width = std::min(panel_width, column_count - first), padded_width = round_up_to_packet(width);
    float* const panel = packed + first * row_count;
    Size row = 0;
    for (; matrix.row_stride == 1 && width == padded_width && row + lane_count <= row_count; row += lane_count) {
      for (Size column = 0; column < width; column += lane_count) {
        Eigen::internal::PacketBlock<Packet, lane_count> square;
        for (Size i = 0; i < lane_count; ++i)
          square.packet[i] = load<Packet>(matrix.get_submatrix(row, first + column + i).data);
        Eigen::internal::ptranspose(square);
        for (Size i = 0; i < lane_count; ++i) store(panel + (row + i) * padded_width + column, square.packet[i]);
      }
    }
    for (; row < row_count; ++row) {
      const float* source = matrix.get_submatrix(row, first).data;
      float* destination = panel + row * padded_width;
      Size column = 0;
      for (; matrix.column_stride == 1 && column + lane_count <= width; column += lane_count)
        store(destination + column, load<Packet>(source + column));
      for (; column < padded_width; ++column)
        destination[column] = column < width ? source[column * matrix.column_stride] : 0;
    }
  }
}

void quantize_int16(const float* values, Size count, float gain, float* pairs) {
  for_each_packet(count, [=]<class P>(P, Size i) { store_int16<P>(pairs, i, load<P>(values + i) * gain); });
}

void quantize_weights_int16(const float* packed, Size row_count, Size column_count, float gain, float* pairs,
                            float* scales) {
  const float max_total =
      0x1p31F / (max_int16_level + 1) - static_cast<float>(std::min(row_count, 2 * depth_block_size));
  for_each_column_packet(column_count, [&](Size column, const auto& get_offset, Size stride) {
    const float* const source = packed + get_offset(row_count);
    // Only one block of the depth is summed in integers at a time.
    Packet total{}, step = broadcast<Packet>(1e-30F);
    for (Size row = 0; row < row_count; ++row) {
      const Packet magnitude = Eigen::internal::pabs(load<Packet>(source + row * stride));
      total = row % (2 * depth_block_size) == 0 ? magnitude : total + magnitude;
      step = compute_max<Packet>(step, compute_max<Packet>(total / max_total, magnitude / max_int16_level));
    }
    store<Packet>(scales + column, step / gain);
    const auto quantize = [&](Size row) { return round_to_int32(load<Packet>(source + row * stride) / step); };
    for (Size row = 0; row < row_count; row += 2)
      store(pairs + get_offset(row_count / 2) + row / 2 * stride,
            bit_cast<Packet>((quantize(row) & 0xFFFF) + quantize(row + 1) * 0x10000));
  });
}

// The instructions' left operand is unsigned, so 128 is added to it. Offsets for each column cancel that.
#ifdef MIDAD_INT16_SUMS

bool supports_int8(Size depth) { return depth % int8_block_depth == 0 && depth <= 4 * depth_block_size; }

Size get_int8_scale_count(Size row_count, Size column_count) {
  return get_packed_size(1 + row_count / int8_block_depth, column_count);
}

void quantize_rows_int8(const float* values, Size row_count, Size depth, float* quads, float* row_scales) {
  using namespace Eigen::internal;
  for (Size row = 0; row < row_count; ++row, values += depth, quads += depth / 4) {
    Packet max_square = broadcast<Packet>(1e-30F), max_squared_norm{};
    for (Size first = 0; first < depth; first += int8_block_depth) {
      Packet sums{};
      for (Size i = 0; i < int8_block_depth; i += lane_count) {
        const Packet square = load<Packet>(values + first + i) * load<Packet>(values + first + i);
        sums += square;
        max_square = compute_max(max_square, square);
      }
      // Elements 0, 1, 4 and 5 belong to one 16-bit lane, and the others to the second.
      sums += __builtin_shufflevector(sums, sums, 1, 0, 3, 2, 5, 4, 7, 6);
      sums += __builtin_shufflevector(sums, sums, 4, 5, 6, 7, 0, 1, 2, 3);
      max_squared_norm = compute_max(max_squared_norm, sums);
    }
    row_scales[row] = std::sqrt(predux_max(compute_max<Packet>(
        max_square * (1.0F / (127 * 127)), max_squared_norm * (1 / (max_int8_lane_norm * max_int8_lane_norm)))));
    const float gain = 1 / row_scales[row];
    for (Size i = 0; i < depth; i += 4 * lane_count) {
      const auto quantize = [&](Size packet) {
        return _mm256_cvtps_epi32(load<Packet>(values + i + packet * lane_count) * gain);
      };
      const __m256i bytes = _mm256_packs_epi16(_mm256_packs_epi32(quantize(0), quantize(1)),
                                               _mm256_packs_epi32(quantize(2), quantize(3)));
      const __m256i ordered = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
      store(quads + i / 4, bit_cast<Packet>(_mm256_xor_si256(ordered, _mm256_set1_epi8(-128))));
    }
  }
}

void quantize_weights_int8(const float* packed, Size row_count, Size column_count, float* quads, float* scales) {
  using namespace Eigen::internal;
  for_each_column_packet(column_count, [&](Size column, const auto& get_offset, Size stride) {
    const auto load_weights = [&](Size row) { return load<Packet>(packed + get_offset(row_count) + row * stride); };
    Packet max_magnitude = broadcast<Packet>(1e-30F), max_squared_norm{}, squared_norms[2];
    for (Size row = 0; row < row_count; row += 2) {
      const Packet a = load_weights(row), b = load_weights(row + 1);
      Packet& squared_norm = squared_norms[row / 2 % 2];
      squared_norm = (row % int8_block_depth < 4 ? Packet{} : squared_norm) + a * a + b * b;
      max_squared_norm = compute_max(max_squared_norm, squared_norm);
      // vpmaddubsw saturates if the sum of two levels exceeds 128.
      max_magnitude = compute_max(compute_max(max_magnitude, pabs<Packet>(a + b)), compute_max(pabs(a), pabs(b)));
    }
    const Packet step = compute_max<Packet>(max_magnitude / 126.9F, psqrt(max_squared_norm) / max_int8_lane_norm);
    store(scales + column, step);
    const Packet gain = 1.0F / step;
    for (Size first = 0; first < row_count; first += int8_block_depth) {
      Int32Packet first_total{}, second_total{};
      for (Size row = first; row < first + int8_block_depth; row += 4) {
        const auto quantize = [&](Size index) { return round_to_int32(load_weights(row + index) * gain); };
        const Int32Packet a = quantize(0), b = quantize(1), c = quantize(2), d = quantize(3);
        first_total += a + b;
        second_total += c + d;
        store(quads + get_offset(row_count / 4) + row / 4 * stride, join_bytes(a, b, c, d));
      }
      // The sums wrap around, so the offsets only have to be correct modulo 2^16.
      store(scales + get_packed_size(1 + first / int8_block_depth, column_count) + column,
            bit_cast<Packet>(((first_total * -128) & 0xFFFF) | ((second_total * -128) << 16)));
    }
  });
}

#else

bool supports_int8(Size depth) {
  return has_vnni() && depth % lane_count == 0 && depth >= 64 && depth <= 4 * depth_block_size;
}

Size get_int8_scale_count(Size, Size column_count) { return get_packed_size(2, column_count); }

void quantize_rows_int8(const float* values, Size row_count, Size depth, float* quads, float* row_scales) {
  using BytePacket = uint8_t __attribute__((vector_size(lane_count)));
  for (Size row = 0; row < row_count; ++row, values += depth, quads += depth / 4) {
    Packet max_magnitude = broadcast<Packet>(1e-30F);
    for (Size i = 0; i < depth; i += lane_count)
      max_magnitude = compute_max(max_magnitude, Eigen::internal::pabs(load<Packet>(values + i)));
    row_scales[row] = Eigen::internal::predux_max(max_magnitude) / 127;
    const float gain = 1 / row_scales[row];
    for (Size i = 0; i < depth; i += lane_count) {
      const BytePacket bytes =
          __builtin_convertvector(round_to_int32(load<Packet>(values + i) * gain + 128.0F), BytePacket);
      __builtin_memcpy(quads + i / 4, &bytes, sizeof bytes);
    }
  }
}

void quantize_weights_int8(const float* packed, Size row_count, Size column_count, float* quads, float* scales) {
  for_each_column_packet(column_count, [&](Size column, const auto& get_offset, Size stride) {
    const auto load_weights = [&](Size row) { return load<Packet>(packed + get_offset(row_count) + row * stride); };
    Packet step = broadcast<Packet>(1e-30F);
    for (Size row = 0; row < row_count; ++row)
      step = compute_max<Packet>(step, Eigen::internal::pabs(load_weights(row)) / 127.0F);
    Int32Packet total{};
    for (Size row = 0; row < row_count; row += 4) {
      const Int32Packet a = round_to_int32(load_weights(row) / step), b = round_to_int32(load_weights(row + 1) / step),
                        c = round_to_int32(load_weights(row + 2) / step),
                        d = round_to_int32(load_weights(row + 3) / step);
      total += a + b + c + d;
      store(quads + get_offset(row_count / 4) + row / 4 * stride, join_bytes(a, b, c, d));
    }
    store(scales + column, step);
    store(scales + round_up_to_packet(column_count) + column, __builtin_convertvector(total * -128, Packet));
  });
}

#endif

}  // namespace midad::kernels
