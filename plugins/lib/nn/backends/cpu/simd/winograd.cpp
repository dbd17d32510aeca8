// The transforms of F(4x4, 3x3) with the points 0, 1, -1, 2, -2 and infinity (Lavin and Gray, 2016).
#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

// Each struct multiplies a vector by one of the transform matrices.
struct InputTransform {
  static constexpr int input_size = 6, output_size = 6;
  template <class P>
  [[gnu::always_inline]] static void apply(const P* d, P* v) {
    const P a = d[4] - 4.0F * d[2], b = d[3] - 4.0F * d[1], c = d[4] - d[2], e = d[3] - d[1];
    v[0] = 4.0F * d[0] + (a - d[2]);
    v[1] = a + b;
    v[2] = a - b;
    v[3] = c + 2.0F * e;
    v[4] = c - 2.0F * e;
    v[5] = (d[5] - d[3]) - 4.0F * e;
  }
};

struct OutputTransform {
  static constexpr int input_size = 6, output_size = 4;
  template <class P>
  [[gnu::always_inline]] static void apply(const P* m, P* y) {
    const P a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], d = m[3] - m[4];
    y[0] = m[0] + a + c;
    y[1] = b + 2.0F * d;
    y[2] = a + 4.0F * c;
    y[3] = b + 8.0F * d + m[5];
  }
};

struct OutputGradientTransform {
  static constexpr int input_size = 4, output_size = 6;
  template <class P>
  [[gnu::always_inline]] static void apply(const P* y, P* m) {
    const P a = y[0] + y[2], b = y[1] + y[3], c = y[0] + 4.0F * y[2], d = y[1] + 4.0F * y[3];
    m[0] = y[0];
    m[1] = a + b;
    m[2] = a - b;
    m[3] = c + 2.0F * d;
    m[4] = c - 2.0F * d;
    m[5] = y[3];
  }
};

struct WeightTransform {
  static constexpr int input_size = 3, output_size = 6;
  template <class P>
  [[gnu::always_inline]] static void apply(const P* g, P* u) {
    const P a = g[0] + g[2], b = g[0] * (1.0F / 24) + g[2] * (1.0F / 6), c = g[1] * (1.0F / 12);
    u[0] = g[0] * 0.25F;
    u[1] = (a + g[1]) * (-1.0F / 6);
    u[2] = (a - g[1]) * (-1.0F / 6);
    u[3] = b + c;
    u[4] = b - c;
    u[5] = g[2];
  }
};

struct WeightGradientTransform {
  static constexpr int input_size = 6, output_size = 3;
  template <class P>
  [[gnu::always_inline]] static void apply(const P* u, P* g) {
    const P a = (u[1] + u[2]) * (-1.0F / 6), b = u[3] + u[4];
    g[0] = u[0] * 0.25F + a + b * (1.0F / 24);
    g[1] = (u[2] - u[1]) * (1.0F / 6) + (u[3] - u[4]) * (1.0F / 12);
    g[2] = a + b * (1.0F / 6) + u[5];
  }
};

/// Applies the matrix along both axes of the square read(x, y), and passes the result to write(x, y, value).
template <class Matrix, class P, class Read, class Write>
[[gnu::always_inline]] inline void transform_square(const Read& read, const Write& write) {
  P partial[Matrix::input_size][Matrix::output_size], in[Matrix::input_size], out[Matrix::output_size];
#pragma GCC unroll 6
  for (int x = 0; x < Matrix::input_size; ++x) {
#pragma GCC unroll 6
    for (int y = 0; y < Matrix::input_size; ++y) in[y] = read(x, y);
    Matrix::apply(in, partial[x]);
  }
#pragma GCC unroll 6
  for (int y = 0; y < Matrix::output_size; ++y) {
#pragma GCC unroll 6
    for (int x = 0; x < Matrix::input_size; ++x) in[x] = partial[x][y];
    Matrix::apply(in, out);
#pragma GCC unroll 6
    for (int x = 0; x < Matrix::output_size; ++x) write(x, y, out[x]);
  }
}

/// The square of the image around a tile, and which of its columns and rows lie inside the line.
struct TileWindow {
  Size start, column_stride, row_stride;
  unsigned column_mask = 0, row_mask = 0;

  TileWindow(const TileRange& range, const Tile& tile, int halo)
      : start(((tile.line_start + tile.x - halo) * range.height + tile.y - halo) * range.channel_count),
        column_stride(range.height * range.channel_count),
        row_stride(range.channel_count) {
    for (int i = 0; i < 6; ++i) {
      column_mask |= static_cast<unsigned>(tile.x - halo + i >= 0 && tile.x - halo + i < tile.line_width) << i;
      row_mask |= static_cast<unsigned>(tile.y - halo + i >= 0 && tile.y - halo + i < range.height) << i;
    }
  }
  bool contains(int x, int y) const { return (column_mask >> x & 1) != 0 && (row_mask >> y & 1) != 0; }
  Size get_offset(int x, int y) const { return start + x * column_stride + y * row_stride; }
};

/// write(tile, index, value) stores one value of a tile's transform.
template <class Matrix, class Write>
[[gnu::flatten]] void transform_tiles(const TileRange& range, int halo, const float* image, float* transformed,
                                      Write write) {
  const Size channel_count = range.channel_count;
  for (Size t = 0; t < range.count; ++t, transformed += range.stride) {
    const TileWindow window(range, range.tiles[t], halo);
    for_each_packet(channel_count, [&]<class P>(P, Size c) {
      transform_square<Matrix, P>(
          [&](int x, int y) {
            if (!window.contains(x, y)) return P{};
            const float* const source = image + (window.get_offset(x, y) + c);
            // Prefetches the pixels that are new in the tile two columns of tiles ahead.
            if (x >= 2 * halo && y >= halo && y < halo + tile_size)
              __builtin_prefetch(source + 2 * tile_size * window.column_stride, 0, 2);
            return load<P>(source);
          },
          [&](int x, int y, const P& value) { write(transformed, (x * 6 + y) * channel_count + c, value); });
    });
  }
}

constexpr auto write_floats = [](float* tile, Size index, const auto& value) { store(tile + index, value); };

template <class Matrix>
void transform_arrays(const float* source, float* destination, Size count, Size stride) {
  for_each_packet(count, [&]<class P>(P, Size i) {
    transform_square<Matrix, P>(
        [&](int x, int y) { return load<P>(source + (x * Matrix::input_size + y) * stride + i); },
        [&](int x, int y, const P& value) { store(destination + (x * Matrix::output_size + y) * stride + i, value); });
  });
}

}  // namespace

void transform_input(const TileRange& range, const float* image, float* transformed, float gain) {
  if (gain == 0) return transform_tiles<InputTransform>(range, 1, image, transformed, write_floats);
  transform_tiles<InputTransform>(
      range, 1, image, transformed,
      [gain]<class P>(float* tile, Size index, const P& value) { store_int16<P>(tile, index, value * gain); });
}

void transform_output_gradient(const TileRange& range, const float* image, float* transformed) {
  transform_tiles<OutputGradientTransform>(range, 0, image, transformed, write_floats);
}

[[gnu::flatten]] void transform_output(const TileRange& range, const float* transformed, const float* bias,
                                       bool has_relu, float* image) {
  const Size channel_count = range.channel_count, origin = TileWindow(range, range.tiles[0], 0).start;
  for (Size t = 0; t < range.count; ++t, transformed += range.stride) {
    const TileWindow window(range, range.tiles[t], 0);
    for_each_packet(channel_count, [&]<class P>(P, Size c) {
      const P offset = bias ? load<P>(bias + c) : P{},
              lower_bound = broadcast<P>(has_relu ? 0 : -std::numeric_limits<float>::infinity());
      transform_square<OutputTransform, P>(
          [&](int x, int y) { return load<P>(transformed + (x * 6 + y) * channel_count + c); },
          [&](int x, int y, const P& value) {
            if (window.contains(x, y))
              store(image + (window.get_offset(x, y) - origin + c), compute_max<P>(value + offset, lower_bound));
          });
    });
  }
}

void transform_weights(const float* taps, float* points, Size count, Size stride) {
  transform_arrays<WeightTransform>(taps, points, count, stride);
}

void transform_weight_gradient(const float* points, float* taps, Size count, Size stride) {
  transform_arrays<WeightGradientTransform>(points, taps, count, stride);
}

}  // namespace midad::kernels
