// Matrix products with a packed right operand. Eigen's own product packs both operands on every call, and the order of
// its additions depends on the matrix's size.
#include <algorithm>
#include <array>
#include <utility>

#include "lib/nn/backends/cpu/simd/panels.hpp"

namespace midad::kernels {
namespace {

constexpr int get_block_row_count(int packet_count) { return packet_count == panel_packet_count ? 6 : 8; }
struct Block {
  MatrixView left;
  const float* right;
  Size depth;
  const float* initial;  ///< The initial value of the sums; null for zero.
  Size initial_stride;
  float* result;
  Size result_stride;
  bool has_relu;
  const float *column_scales, *offsets, *row_scales;
  Size offset_stride;  ///< Between the `offsets` of consecutive INT8 blocks.
  const Size* column_offsets;
  /// The blocks of a panel each prefetch a part of the next panel.
  const char* prefetch_address = nullptr;
  Size prefetch_step = 0;

  void advance(Size row_count) {
    left.data += row_count * left.row_stride;
    result += row_count * result_stride;
    if (initial) initial += row_count * initial_stride;
    if (row_scales) row_scales += row_count;
    prefetch_address += depth * prefetch_step;
  }
};

template <bool IsInt8>
struct VnniProducts;
struct Int8Products;

struct FloatProducts {
  using Sum = Packet;
  static Sum add(const Sum& sum, const Packet& a, const Packet& b) { return Eigen::internal::pmadd(a, b, sum); }
};

struct IndirectProducts : FloatProducts {};

struct Int16Products {
  using Sum = Int32Packet;
  static Sum add(const Sum& sum, const Packet& a, const Packet& b) {
#if defined(__AVX512BW__)
    return sum + bit_cast<Int32Packet>(_mm512_madd_epi16(bit_cast<__m512i>(a), bit_cast<__m512i>(b)));
#elif defined(__AVX2__)
    return sum + bit_cast<Int32Packet>(_mm256_madd_epi16(bit_cast<__m256i>(a), bit_cast<__m256i>(b)));
#elif defined(__SSE2__)
    return sum + bit_cast<Int32Packet>(_mm_madd_epi16(bit_cast<__m128i>(a), bit_cast<__m128i>(b)));
#else
    const auto x = bit_cast<Int32Packet>(a), y = bit_cast<Int32Packet>(b);
    return sum + (x << 16 >> 16) * (y << 16 >> 16) + (x >> 16) * (y >> 16);
#endif
  }
};

#ifdef MIDAD_INT16_SUMS
struct Int8Products {
  using Sum = Int32Packet;
  static Sum add(const Sum& sum, const Packet& a, const Packet& b) {
    __m256i result =
        _mm256_add_epi16(bit_cast<__m256i>(sum), _mm256_maddubs_epi16(bit_cast<__m256i>(a), bit_cast<__m256i>(b)));
    asm("" : "+x"(result));  // Reassociating the sums of an unrolled loop would spill registers.
    return bit_cast<Sum>(result);
  }
  /// Adds each column's two 16-bit sums.
  static Sum widen(const Sum& sum) {
    return bit_cast<Sum>(_mm256_madd_epi16(bit_cast<__m256i>(sum), _mm256_set1_epi16(1)));
  }
};
#endif

#ifdef __AVX512BW__
/// No x86-64 level includes VNNI, so it is written in assembly and selected at run time.
template <bool IsInt8>
struct VnniProducts {
  using Sum = Int32Packet;
  static Sum add(Sum sum, const Packet& a, const Packet& b) {
    if constexpr (IsInt8) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    } else {
      asm("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    }
    return sum;
  }
};
#endif

/// Calls body(row, packet) in a fully unrolled loop, so that an array of sums stays in registers.
template <int RowCount, int PacketCount, class Body>
[[gnu::always_inline]] inline void for_each_sum(const Body& body) {
#pragma GCC unroll 8
  for (int r = 0; r < RowCount; ++r) {
#pragma GCC unroll 4
    for (int p = 0; p < PacketCount; ++p) body(r, p);
  }
}

/// Adds the products of step `k` of the depth to `sums`.
template <class Products, int RowCount, int PacketCount>
[[gnu::always_inline]] inline void add_products(const Block& block, Size k,
                                                typename Products::Sum (&sums)[RowCount][PacketCount]) {
  const float* const left = block.left.data + (std::is_same_v<Products, IndirectProducts> ? block.column_offsets[k]
                                               : std::is_same_v<Products, FloatProducts>  ? k * block.left.column_stride
                                                                                          : k);
  __builtin_prefetch(block.prefetch_address + k * block.prefetch_step, 0, 2);
  Packet weights[PacketCount];
  for_each_sum<1, PacketCount>(
      [&](int, int p) { weights[p] = load<Packet>(block.right + (k * PacketCount + p) * lane_count); });
  for_each_sum<RowCount, PacketCount>([&](int r, int p) {
    sums[r][p] = Products::add(sums[r][p], broadcast<Packet>(left[r * block.left.row_stride]), weights[p]);
  });
}

template <class Products, int RowCount, int PacketCount>
[[gnu::always_inline]] inline void multiply_block(const Block& block) {
  using Sum = typename Products::Sum;
  constexpr bool is_float = std::is_same_v<Sum, Packet>;
  constexpr bool has_int16_sums = std::is_same_v<Products, Int8Products>;
  const auto for_each = [](const auto& body) { for_each_sum<RowCount, PacketCount>(body); };
  const auto load_initial = [&](int r, int p) {
    return load<Packet>(block.initial + r * block.initial_stride + p * lane_count);
  };
  Sum sums[RowCount][PacketCount] = {};
  if constexpr (has_int16_sums) {
    const float* offsets = block.offsets;
    for (Size first = 0; first < block.depth; first += int8_block_depth / 4, offsets += block.offset_stride) {
      Sum block_sums[RowCount][PacketCount];
      for_each([&](int r, int p) { block_sums[r][p] = bit_cast<Sum>(load<Packet>(offsets + p * lane_count)); });
#pragma GCC unroll 2
      for (Size k = 0; k < int8_block_depth / 4; ++k) add_products<Products>(block, first + k, block_sums);
      for_each([&](int r, int p) { sums[r][p] += Products::widen(block_sums[r][p]); });
    }
  } else {
    if (is_float && block.initial) for_each([&](int r, int p) { sums[r][p] = bit_cast<Sum>(load_initial(r, p)); });
    Size k = 0;
    do add_products<Products>(block, k, sums);
    while (++k < block.depth);
  }

  Packet results[RowCount][PacketCount];
  for_each([&](int r, int p) {
    Packet sum = __builtin_convertvector(sums[r][p], Packet);
    if constexpr (std::is_same_v<Products, VnniProducts<true>>) sum += load<Packet>(block.offsets + p * lane_count);
    if constexpr (has_int16_sums || std::is_same_v<Products, VnniProducts<true>>) sum *= block.row_scales[r];
    results[r][p] = sum;
  });
  if constexpr (!is_float) {
    const auto load_scales = [&](int p) { return load<Packet>(block.column_scales + p * lane_count); };
    if (block.initial) {
      for_each([&](int r, int p) {
        results[r][p] = Eigen::internal::pmadd(results[r][p], load_scales(p), load_initial(r, p));
      });
    } else {
      for_each([&](int r, int p) { results[r][p] *= load_scales(p); });
    }
  }
  if (block.has_relu) for_each([&](int r, int p) { results[r][p] = compute_max(results[r][p], Packet{}); });
  for_each([&](int r, int p) { store(block.result + r * block.result_stride + p * lane_count, results[r][p]); });
}

template <class Products, int RowCount, int PacketCount>
[[gnu::flatten]] void multiply_blocks(const Block& first_block, Size block_count) {
  // A local copy cannot alias the stores.
  for (Block block = first_block; block_count > 0; --block_count, block.advance(RowCount))
    multiply_block<Products, RowCount, PacketCount>(block);
}

using BlockFunction = void (*)(const Block&, Size block_count);
using BlockTable = std::array<std::array<BlockFunction, 8>, panel_packet_count>;  // [packet count - 1][row count - 1]

template <class Products, int PacketCount, size_t... Row>
constexpr std::array<BlockFunction, 8> make_block_functions(std::index_sequence<Row...>) {
  return {multiply_blocks<Products, Row + 1, PacketCount>...};
}

template <class Products>
constexpr BlockTable block_table = []<size_t... Index>(std::index_sequence<Index...>) {
  return BlockTable{
      make_block_functions<Products, Index + 1>(std::make_index_sequence<get_block_row_count(Index + 1)>())...};
}(std::make_index_sequence<panel_packet_count>());

const BlockTable& select_block_table(const Gemm& gemm) {
  if (gemm.column_offsets) return block_table<IndirectProducts>;
  if (!gemm.column_scales) return block_table<FloatProducts>;
#ifdef __AVX512BW__
  if (has_vnni()) return gemm.row_scales ? block_table<VnniProducts<true>> : block_table<VnniProducts<false>>;
#elif defined(MIDAD_INT16_SUMS)
  if (gemm.row_scales) return block_table<Int8Products>;
#endif
  return block_table<Int16Products>;
}

/// A panel that ends inside a packet goes through a buffer, so that no access passes the row's end.
void multiply_partial_panel(BlockFunction function, Block block, Size row_count, Size column_count) {
  alignas(64) float buffer[8][panel_width] = {};
  float* const result = std::exchange(block.result, buffer[0]);
  const Size result_stride = std::exchange(block.result_stride, panel_width);
  for (Size r = 0; block.initial && r < row_count; ++r)
    std::copy_n(block.initial + r * block.initial_stride, column_count, buffer[r]);
  block.initial = buffer[0];
  block.initial_stride = panel_width;
  function(block, 1);
  for (Size r = 0; r < row_count; ++r) std::copy_n(buffer[r], column_count, result + r * result_stride);
}

/// Multiplies all `row_count` rows by one panel of `width` columns.
void multiply_panel(const BlockTable& table, Block& block, Size row_count, Size width) {
  const Size padded_width = round_up_to_packet(width);
  const auto& functions = table[static_cast<size_t>(padded_width / lane_count - 1)];
  const Size block_row_count = get_block_row_count(static_cast<int>(padded_width / lane_count));
  while (row_count > 0) {
    const Size count = std::min(block_row_count, row_count);
    const BlockFunction function = functions[static_cast<size_t>(count - 1)];
    // Dividing by constants is cheaper.
    const Size block_count = width < padded_width || count < block_row_count ? 1
                             : count == 6                                    ? row_count / 6
                                                                             : row_count / 8;
    width < padded_width ? multiply_partial_panel(function, block, count, width) : function(block, block_count);
    row_count -= count * block_count;
    if (row_count > 0) block.advance(count * block_count);
  }
}

}  // namespace

const char* get_instruction_set() { return lane_count == 16 ? "AVX-512" : lane_count == 8 ? "AVX2" : "portable"; }

void multiply_matrices(MatrixView left, const float* right, float* result, Size result_stride, const Gemm& gemm) {
  const BlockTable& table = select_block_table(gemm);
  const Size padded_column_count = round_up_to_packet(gemm.column_count), row_block_count = (gemm.row_count + 5) / 6;
  const Size prefetch_step = row_block_count > 2 ? (panel_width * Size{sizeof(float)} - 1) / row_block_count + 1 : 0;
  for (Size k = 0; k < gemm.depth; k += depth_block_size) {
    const Size depth = std::min(depth_block_size, gemm.depth - k);
    const bool is_continued = k > 0 || gemm.accumulate;
    for (Size column = 0; column < gemm.column_count; column += panel_width) {
      const Size width = std::min(panel_width, gemm.column_count - column), padded_width = round_up_to_packet(width);
      const float* const panel = right + column * gemm.depth + k * padded_width;
      Block block{.left = gemm.column_offsets ? left : left.get_submatrix(0, k),
                  .right = panel,
                  .depth = depth,
                  .initial = is_continued ? result + column
                             : gemm.bias  ? gemm.bias + column
                                          : nullptr,
                  .initial_stride = is_continued ? result_stride : 0,
                  .result = result + column,
                  .result_stride = result_stride,
                  .has_relu = gemm.has_relu && k + depth == gemm.depth,
                  .column_scales = gemm.column_scales ? gemm.column_scales + column : nullptr,
                  .offsets = gemm.row_scales ? gemm.column_scales + padded_column_count + column : nullptr,
                  .row_scales = gemm.row_scales,
                  .offset_stride = padded_column_count,
                  .column_offsets = gemm.column_offsets ? gemm.column_offsets + k : nullptr,
                  .prefetch_address =
                      reinterpret_cast<const char*>(prefetch_step > 0 ? panel + gemm.depth * padded_width : panel),
                  .prefetch_step = prefetch_step};
      multiply_panel(table, block, gemm.row_count, width);
    }
  }
}

}  // namespace midad::kernels
