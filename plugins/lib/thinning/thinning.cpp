// Parallel thinning: each pass marks pixels on the unchanged image, and then deletes them all.
#include "lib/thinning/thinning.hpp"

#include "lib/thinning/rules.hpp"

namespace midad {
namespace {

class Thinner {
 public:
  Thinner(const Binary& image, bool keeps_dots)
      : foreground_(image),
        marked_(image.width(), image.height()),
        isolated_(marked_),
        blocks_(foreground_.find_foreground_blocks()),
        keeps_dots_(keeps_dots) {}

  template <class Rule>
  void run() {
    for (bool has_changed = true; has_changed;) {
      has_changed = run_pass<Rule, false>();
      if constexpr (Rule::has_two_passes) has_changed |= run_pass<Rule, true>();
    }
  }

  void write_pixels(Binary& image) const {
    uint8_t* const pixels = image.data();
    const ptrdiff_t width = image.width();
    for (const Pixel block : blocks_)
      foreground_.for_each_foreground_pixel(block, [&](Pixel pixel) { pixels[pixel.y * width + pixel.x] = 1; });
  }

 private:
  template <class Rule, bool IsSecondPass>
  bool run_pass() {
    modified_blocks_.clear();
    for (const Pixel block : blocks_) {
      const size_t index = foreground_.get_index(block.x, block.y);
      const Words marks =
          load(foreground_.data() + index) &
          Rule::template get_deletion_mask<IsSecondPass>({foreground_.data() + index, foreground_.get_stride()});
      store(marked_.data() + index, marks);
      if (has_set_bit(marks)) modified_blocks_.push_back(block);
    }
    for (const Pixel block : modified_blocks_) {
      const size_t index = foreground_.get_index(block.x, block.y);
      store(foreground_.data() + index, load(foreground_.data() + index) ^ load(marked_.data() + index));
    }
    return keeps_dots_ ? restore_deleted_components() : !modified_blocks_.empty();
  }

  /// Restores the central pixel of each component that this pass deleted entirely. Returns whether any pixel stays
  /// deleted.
  bool restore_deleted_components() {
    bool has_changed = false;
    size_t isolated_block_count = 0;
    for (const Pixel block : modified_blocks_) {
      const size_t index = foreground_.get_index(block.x, block.y);
      const Words marks = load(marked_.data() + index),
                  has_foreground_neighbour =
                      thinning::Neighbours::load({foreground_.data() + index, foreground_.get_stride()})
                          .count_foreground()
                          .at_least_one;
      has_changed |= has_set_bit(marks & has_foreground_neighbour);
      if (!has_set_bit(marks & ~has_foreground_neighbour)) continue;
      store(marked_.data() + index, marks & has_foreground_neighbour);
      store(isolated_.data() + index, marks & ~has_foreground_neighbour);
      modified_blocks_[isolated_block_count++] = block;
    }
    for (const Pixel block : std::span(modified_blocks_).first(isolated_block_count)) {
      isolated_.for_each_foreground_pixel(block, [&](Pixel pixel) {
        if (!extract_component(pixel)) return;
        has_changed |= component_.size() > 1;
        foreground_.flip(find_central_pixel(component_));
      });
    }
    return has_changed;
  }

  /// Moves the isolated pixels connected to `start` into `component_`. Returns whether they were an entire component.
  bool extract_component(Pixel start) {
    component_.assign(1, start);
    isolated_.flip(start);
    bool is_entire_component = true;
    for (size_t i = 0; i < component_.size(); ++i) {
      for (int neighbour = 0; neighbour < 9; ++neighbour) {
        const Pixel next{component_[i].x + neighbour % 3 - 1, component_[i].y + neighbour / 3 - 1};
        is_entire_component &= !marked_.get(next);
        if (!isolated_.get(next)) continue;
        isolated_.flip(next);
        component_.push_back(next);
      }
    }
    return is_entire_component;
  }

  static Pixel find_central_pixel(const std::vector<Pixel>& component) {
    double x = 0, y = 0;
    for (const Pixel pixel : component) {
      x += pixel.x;
      y += pixel.y;
    }
    const auto count = static_cast<double>(component.size());
    return std::ranges::min(component, {},
                            [&](Pixel pixel) { return std::abs(pixel.x * count - x) + std::abs(pixel.y * count - y); });
  }

  Bitmap foreground_, marked_;
  Bitmap isolated_;  ///< Pixels that this pass deleted, and that have no foreground neighbour left.
  std::vector<Pixel> blocks_, modified_blocks_, component_;
  bool keeps_dots_;
};

using Method = ThinningMethod;

MIDAD_VECTORIZED void run_thinning(const Binary& image, Method method, bool keeps_dots, Binary& result) {
  Thinner thinner(image, keeps_dots);
  switch (method) {
    case Method::guo_hall:
      thinner.run<thinning::GuoHall>();
      break;
    case Method::zhang_suen:
      thinner.run<thinning::ZhangSuen>();
      break;
    case Method::zhang_wang:
      thinner.run<thinning::ZhangWang>();
      break;
    case Method::deutsch:
      thinner.run<thinning::Deutsch>();
      break;
    case Method::rutovitz:
      thinner.run<thinning::Rutovitz>();
      break;
  }
  thinner.write_pixels(result);
}

}  // namespace

Binary thin_image(const Binary& image, ThinningMethod method, bool keeps_dots) {
  Binary result(image.width(), image.height());
  result.set_to_page(image.to_page());
  run_thinning(image, method, keeps_dots, result);
  return result;
}

}  // namespace midad
