// The layout of a packed matrix: panels of `panel_width` columns, each stored row by row.
#pragma once

#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {

inline constexpr int panel_packet_count = lane_count == 16 ? 4 : 2;  // Six rows use 3/4 of the registers.
inline constexpr Size panel_width = panel_packet_count * lane_count, depth_block_size = 512;
static_assert(column_block_size % panel_width == 0);

inline Size round_up_to_packet(Size column_count) { return (column_count + lane_count - 1) / lane_count * lane_count; }

// Without VNNI, the fastest INT8 product is vpmaddubsw with sums in 16 bits, at four times the rate of FP32. Each
// 16-bit lane sums half of a block of `int8_block_depth` products. The quantisers bound the Euclidean norm of both
// operands over each lane, so by the Cauchy-Schwarz inequality no sum overflows.
#if defined(__AVX2__) && !defined(__AVX512BW__)
#define MIDAD_INT16_SUMS
#endif
inline constexpr Size int8_block_depth = 64;
/// Rounding 32 values adds at most 2.83 to their norm, and 180.83 squared is less than 2^15.
inline constexpr float max_int8_lane_norm = 178;

inline bool has_vnni() {
#ifdef __AVX512BW__
  return __builtin_cpu_supports("avx512vnni");
#else
  return false;
#endif
}

}  // namespace midad::kernels
