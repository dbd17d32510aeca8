// A bit-packed binary image, processed in blocks of 64 by 8 pixels.
#pragma once

#include <bit>

#include "lib/classification/simd.hpp"
#include "lib/geometry/ink.hpp"

namespace midad {

/// Stored as vertical strips of 64 pixels, with a border of background.
class Bitmap {
 public:
  Bitmap(int width, int height)
      : width_(width),
        height_(height),
        strip_count_((width + 63) / 64),
        stride_((height + 7) / 8 * 8 + 8),
        words_(static_cast<size_t>((strip_count_ + 2) * stride_ + 2 * top_padding)) {}

  explicit Bitmap(const Binary& image) : Bitmap(image.width(), image.height()) {
    for (int y = 0; y < height_; ++y) {
      const uint8_t* row = image.row(y);
      for (int x = 0; x < width_; x += 64) words_[get_index(x, y)] = pack_bits(row + x, std::min(64, width_ - x));
    }
  }

  size_t get_index(int x, int y) const { return static_cast<size_t>(((x + 64) / 64) * stride_ + top_padding + y); }
  uint64_t* data() { return words_.data(); }
  const uint64_t* data() const { return words_.data(); }
  ptrdiff_t get_stride() const { return stride_; }

  /// Coordinates may lie one pixel outside.
  bool get(Pixel pixel) const { return (words_[get_index(pixel.x, pixel.y)] >> (pixel.x & 63) & 1) != 0; }
  void flip(Pixel pixel) { words_[get_index(pixel.x, pixel.y)] ^= uint64_t{1} << (pixel.x & 63); }

  /// Returns the top left corners of the blocks with foreground.
  std::vector<Pixel> find_foreground_blocks() const {
    std::vector<Pixel> blocks;
    blocks.reserve(128);
    for (int x = 0; x < width_; x += 64) {
      for (int y = 0; y < height_; y += 8) {
        if (has_set_bit(load(data() + get_index(x, y)))) blocks.push_back({x, y});
      }
    }
    return blocks;
  }

  /// `visit` may clear pixels, which are then not visited.
  template <class Visit>
  void for_each_foreground_pixel(Pixel block, const Visit& visit) const {
    for (int y = block.y; y < block.y + 8; ++y) {
      const uint64_t& word = words_[get_index(block.x, y)];
      for (uint64_t bits = word; bits != 0; bits &= (bits - 1) & word)
        visit(Pixel{block.x + std::countr_zero(bits), y});
    }
  }

 private:
  static constexpr int top_padding = 8;
  int width_, height_;
  ptrdiff_t strip_count_, stride_;
  std::vector<uint64_t> words_;
};

/// Shifted loads of a block: each bit of `load_shifted<Dx, Dy>()` is the pixel's neighbour at (Dx, Dy).
struct BlockView {
  const uint64_t* block;
  ptrdiff_t stride;

  template <int Dx, int Dy>
  Words load_shifted() const {
    const uint64_t* row = block + Dy;
    if constexpr (Dx > 0) {
      return load(row) >> Dx | load(row + stride) << (64 - Dx);
    } else if constexpr (Dx < 0) {
      return load(row) << -Dx | load(row - stride) >> (64 + Dx);
    } else {
      return load(row);
    }
  }
};

}  // namespace midad
