#include "lib/geometry/ink.hpp"

#include <bit>
#include <cstring>
#include <numeric>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace midad {

uint64_t pack_bits(const uint8_t* pixels, int count) {
  uint64_t bits = 0;
  int x = 0;
#ifdef __SSE2__
  const auto pack_16_bits = [&](int offset) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(pixels + offset));
    return static_cast<uint64_t>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128())) ^ 0xFFFF) << offset;
  };
  if (count == 64) return pack_16_bits(0) | pack_16_bits(16) | pack_16_bits(32) | pack_16_bits(48);
  for (; x + 16 <= count; x += 16) bits |= pack_16_bits(x);
  if (x > 0) return bits | pack_16_bits(count - 16);
#endif
  for (; x < count; ++x) bits |= static_cast<uint64_t>(pixels[x] != 0) << x;
  return bits;
}

Runs extract_runs(const Binary& image) {
  Runs runs;
  runs.reserve(512);
  const int width = image.width(), height = image.height();
  for (int y = 0; y < height; ++y) {
    const uint8_t* row = image.row(y);
    uint64_t carry = 0;
    for (int x = 0; x < width; x += 64) {
      const uint64_t bits = pack_bits(row + x, std::min(64, width - x));
      for (uint64_t edges = bits ^ (bits << 1 | carry); edges != 0; edges &= edges - 1) {
        const int bit = std::countr_zero(edges);
        if (bits >> bit & 1) {
          runs.push_back({y, x + bit, width});
        } else {
          runs.back().end = x + bit;
        }
      }
      carry = bits >> 63;
    }
  }
  return runs;
}

std::vector<Pixel> expand_runs(const Runs& runs) {
  std::vector<Pixel> pixels;
  pixels.reserve(2 * runs.size());
  for (const Run& run : runs) {
    for (int x = run.begin; x < run.end; ++x) pixels.push_back({x, run.y});
  }
  return pixels;
}

Binary rasterize_runs(const Runs& runs, const Box& frame, const Affine& source_to_page) {
  Binary image(frame.width(), frame.height());
  for (const Run& run : runs) {
    const int begin = std::max(run.begin, frame.left), end = std::min(run.end, frame.right);
    if (run.y >= frame.top && run.y < frame.bottom && begin < end)
      std::fill_n(&image.at(begin - frame.left, run.y - frame.top), end - begin, 1);
  }
  image.set_to_page(
      source_to_page.after({{1, 0, static_cast<double>(frame.left), 0, 1, static_cast<double>(frame.top)}}));
  return image;
}

Components::Components(const Runs& runs) : run_labels(runs.size()) {
  std::vector<size_t> parent(runs.size());
  std::iota(parent.begin(), parent.end(), size_t{0});
  const auto find_root = [&](size_t run) {
    while (parent[run] != run) run = parent[run] = parent[parent[run]];
    return run;
  };
  size_t first_above = 0;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Run& run = runs[i];
    while (std::pair(runs[first_above].y, runs[first_above].end) < std::pair(run.y - 1, run.begin)) ++first_above;
    for (size_t above = first_above; runs[above].y == run.y - 1 && runs[above].begin <= run.end; ++above) {
      const size_t a = find_root(above), b = find_root(i);
      parent[std::max(a, b)] = std::min(a, b);
    }
  }
  for (size_t i = 0; i < runs.size(); ++i) {
    run_labels[i] = find_root(i) == i ? items.size() : run_labels[find_root(i)];
    Component& component = run_labels[i] == items.size() ? items.emplace_back() : items[run_labels[i]];
    component.box.unite(runs[i].get_box());
    component.area += runs[i].length();
  }
}

Moments::Moments(const Runs& runs) {
  for (const Run& run : runs) {
    const double length = run.length(), center_x = (run.begin + run.end - 1) / 2.0, row = run.y;
    area += length;
    x += length * center_x;
    y += length * row;
    xx += length * (center_x * center_x + (length * length - 1) / 12);
    xy += length * center_x * row;
    yy += length * row * row;
  }
  if (area == 0) return;
  x /= area;
  y /= area;
  xx = std::max(0.0, xx / area - x * x);
  xy = xy / area - x * y;
  yy = std::max(0.0, yy / area - y * y);
}

void accumulate_coverage(const Runs& runs, std::span<const float> columns, std::span<const float> rows, float* grid,
                         size_t stride) {
  for (const Run& run : runs) {
    const float left = columns[static_cast<size_t>(run.begin)], right = columns[static_cast<size_t>(run.end)];
    const float top = rows[static_cast<size_t>(run.y)], bottom = rows[static_cast<size_t>(run.y) + 1];
    for (auto y = static_cast<int>(top); static_cast<float>(y) < bottom; ++y) {
      const float height = std::min(bottom, static_cast<float>(y + 1)) - std::max(top, static_cast<float>(y));
      float* const row = grid + static_cast<size_t>(y) * stride;
      for (auto x = static_cast<int>(left); static_cast<float>(x) < right; ++x) {
        row[x] += height * (std::min(right, static_cast<float>(x + 1)) - std::max(left, static_cast<float>(x)));
      }
    }
  }
}

std::vector<float> make_uniform_edges(int count, int extent) {
  std::vector<float> edges(static_cast<size_t>(count) + 1, static_cast<float>(extent));
  for (int i = 0; i < count; ++i)
    edges[static_cast<size_t>(i)] = static_cast<float>(static_cast<double>(i) * extent / count);
  return edges;
}

}  // namespace midad
