// Run-length encoding of binary images. Text is sparse, so operations on runs are much faster than on pixels.
#pragma once

#include <midad/types.hpp>

namespace midad {

/// The foreground pixels [`begin`, `end`) of row `y`.
struct Run {
  int y, begin, end;
  int length() const { return end - begin; }
  Box get_box() const { return {begin, y, end, y + 1}; }
};
using Runs = std::vector<Run>;

struct Pixel {
  int x, y;
};

/// Packs `count` pixels (at most 64) into a bit mask, with the first pixel in the lowest bit.
uint64_t pack_bits(const uint8_t* pixels, int count);

/// Returns the runs in row-major order.
Runs extract_runs(const Binary& image);
std::vector<Pixel> expand_runs(const Runs& runs);
/// Rasterises the runs inside `frame`, which may extend beyond the source image.
Binary rasterize_runs(const Runs& runs, const Box& frame, const Affine& source_to_page);

/// The 8-connected components.
struct Components {
  struct Component {
    Box box;
    int area = 0;
  };
  std::vector<Component> items;
  std::vector<size_t> run_labels;

  explicit Components(const Runs& runs);
};

/// The area, centroid and second central moments, treating each pixel as a point.
struct Moments {
  double area = 0, x = 0, y = 0, xx = 0, xy = 0, yy = 0;
  explicit Moments(const Runs& runs);
};

/// Resamples the runs onto `grid`, adding to each cell the covered fraction of its area. `columns` and `rows` map each
/// pixel edge of the source to grid coordinates, in ascending order.
void accumulate_coverage(const Runs& runs, std::span<const float> columns, std::span<const float> rows, float* grid,
                         size_t stride);
/// Returns `count` + 1 evenly spaced edges from 0 to `extent`.
std::vector<float> make_uniform_edges(int count, int extent);

}  // namespace midad
