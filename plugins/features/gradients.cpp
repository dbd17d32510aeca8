// Histograms of gradient directions on a grid of cells.
#include <midad/plugin.hpp>

#include "lib/classification/simd.hpp"
#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

constexpr int cell_size = 6, border = 2;  // In pixels of the resampled image.

std::vector<float> make_padded_edges(int count, int extent) {
  std::vector<float> edges = make_uniform_edges(count, extent);
  for (float& edge : edges) edge += border;
  return edges;
}

/// Returns the triangular weight of `pixel` in cell `index`, which makes the features continuous under small shifts.
float compute_cell_weight(int pixel, int index) {
  return std::max(0.0F,
                  1 - std::abs((static_cast<float>(pixel) + 0.5F) / cell_size - static_cast<float>(index) - 0.5F));
}

/// Accumulates each row's gradients, split between the two nearest directions, into its two rows of cells. `sums` is
/// [cell row + 1][direction][x], with a padding row on each side.
MIDAD_VECTORIZED void accumulate_gradients(const float* plane, size_t stride, int height,
                                           const std::vector<std::pair<float, float>>& directions, float* sums) {
  const size_t width = stride - float_lanes, cell_row = directions.size() * width;
  const float overlap = directions[1].first;
  for (int y = 0; y < height; ++y) {
    const int upper = (y + cell_size / 2) / cell_size;
    const float lower_weight = compute_cell_weight(y, upper);
    for (size_t x = 0; x < width; x += float_lanes) {
      // 5x5 Sobel operator: [1 4 6 4 1] smoothing and [-1 -2 0 2 1] derivative.
      const auto smooth = [](const auto& get_value) {
        return get_value(0) + get_value(4) + 4 * (get_value(1) + get_value(3)) + 6 * get_value(2);
      };
      const auto differentiate = [](const auto& get_value) {
        return get_value(4) - get_value(0) + 2 * (get_value(3) - get_value(1));
      };
      const auto make_row_reader = [&](int dy) {
        return [=](int dx) { return load(plane + static_cast<size_t>(y + dy) * stride + x + dx); };
      };
      const Floats gx = smooth([&](int dy) { return differentiate(make_row_reader(dy)); }),
                   gy = differentiate([&](int dy) { return smooth(make_row_reader(dy)); });
      Floats threshold = gx * gx + gy * gy;
      for (size_t lane = 0; lane < float_lanes; ++lane) threshold[lane] = overlap * std::sqrt(threshold[lane]);
      float* sum = sums + static_cast<size_t>(upper) * cell_row + x;
      for (const auto& [cosine, sine] : directions) {
        Floats magnitude = gx * cosine + gy * sine - threshold;
        magnitude = magnitude > 0 ? magnitude : Floats{};
        store(sum, load(sum) + magnitude * (1 - lower_weight));
        store(sum + cell_row, load(sum + cell_row) + magnitude * lower_weight);
        sum += width;
      }
    }
  }
}

struct GradientGrid {
  int columns, rows, directions;

  size_t size() const {
    return static_cast<size_t>(columns) * static_cast<size_t>(rows) * static_cast<size_t>(directions);
  }
  /// Resamples the image to the grid, and writes the gradient magnitude of each [column][row][direction].
  void compute_histograms(const Binary& image, float* magnitudes) const;
};

void GradientGrid::compute_histograms(const Binary& image, float* magnitudes) const {
  const int width = columns * cell_size, height = rows * cell_size;
  const size_t padded_width = round_up_to_lanes(static_cast<size_t>(width)), stride = padded_width + float_lanes,
               count = static_cast<size_t>(directions);
  std::vector<float> plane(stride * static_cast<size_t>(height + 2 * border)),
      sums(static_cast<size_t>(rows + 2) * count * padded_width);
  accumulate_coverage(extract_runs(image), make_padded_edges(image.width(), width),
                      make_padded_edges(image.height(), height), plane.data(), stride);
  std::vector<std::pair<float, float>> unit_vectors(count);
  for (size_t d = 0; d < count; ++d) {
    const auto angle = static_cast<float>(2 * std::numbers::pi * static_cast<double>(d) / directions);
    unit_vectors[d] = {std::cos(angle), std::sin(angle)};
  }
  accumulate_gradients(plane.data(), stride, height, unit_vectors, sums.data());

  const size_t column_size = static_cast<size_t>(rows) * count;
  const float* const unpadded_sums = sums.data() + count * padded_width;
  std::fill_n(magnitudes, size(), 0.0F);
  for (int column = 0; column < columns; ++column, magnitudes += column_size) {
    for (int x = std::max(0, column * cell_size - cell_size / 2);
         x < std::min(width, (column + 1) * cell_size + cell_size / 2); ++x) {
      const float weight = compute_cell_weight(x, column);
      for (size_t i = 0; i < column_size; ++i)
        magnitudes[i] += weight * unpadded_sums[i * padded_width + static_cast<size_t>(x)];
    }
  }
}

/// Hellinger normalisation, which stabilises the variance. The result has unit length if `total` is the sum.
void normalize_hellinger(std::span<float> magnitudes, float total) {
  const float factor = total > 0 ? 1 / total : 0;
  for (float& magnitude : magnitudes) magnitude = std::sqrt(magnitude * factor);
}

struct Hog {
  static constexpr auto name = "hog";
  static constexpr auto summary = "Histograms of gradient directions on a grid that covers the image.";
  GradientGrid grid{8, 8, 8};

  void declare(Params& p) {
    p.add("columns", grid.columns, "Grid columns.").range(1, 64);
    p.add("rows", grid.rows, "Grid rows.").range(1, 64);
    p.add("directions", grid.directions, "Directions in the full circle.").range(4, 36);
  }

  Features operator()(const Binary& image) const {
    Features features(grid.size());
    grid.compute_histograms(image, features.data());
    normalize_hellinger(features, std::reduce(features.begin(), features.end()));
    return features;
  }
};

struct SlidingWindow {
  static constexpr auto name = "frames";
  static constexpr auto summary =
      "Gradient direction histograms in a window that slides along the word with 50% overlap.";
  int count = 0, rows = 4, directions = 8;
  double density = 8;

  void declare(Params& p) {
    p.add("density", density, "Frames per image height of width.").range(1, 64);
    p.add("count", count, "A fixed number of frames instead, if not 0.").range(0, 4096);
    p.add("rows", rows, "Cell rows in the window.").range(1, 64);
    p.add("directions", directions, "Directions in the full circle.").range(4, 36);
  }

  Frames operator()(const Binary& image) const {
    const int frames =
        count > 0 ? count
                  : static_cast<int>(std::clamp(std::round(density * image.width() / image.height()), 1.0, 4096.0));
    Frames result(rows * directions, frames);
    GradientGrid{frames, rows, directions}.compute_histograms(image, result.data());
    normalize_hellinger(result, std::reduce(result.begin(), result.end()) / static_cast<float>(frames));
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(Hog, SlidingWindow)

}  // namespace midad
