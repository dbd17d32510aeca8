#include <midad/plugin.hpp>

#include "lib/geometry/ink.hpp"
#include "lib/thinning/thinning.hpp"

namespace midad {
namespace {

struct Skeletonize {
  static constexpr auto name = "skeletonize";
  static constexpr auto summary = "Thins strokes to a width of one pixel.";
  ThinningMethod method = ThinningMethod::guo_hall;
  bool keeps_dots = true;

  void declare(Params& p) {
    p.add("method", method, "The rule for deleting a pixel.",
          {"guo_hall", "zhang_suen", "zhang_wang", "deutsch", "rutovitz"});
    p.add("keep_dots", keeps_dots, "A component that a pass would delete entirely keeps its central pixel.");
  }

  Binary operator()(const Binary& image) const { return thin_image(image, method, keeps_dots); }
};

struct Redraw {
  static constexpr auto name = "redraw";
  static constexpr auto summary =
      "Dilates a skeleton with an antialiased disc, which gives all strokes the same width.";
  double width = 3;

  void declare(Params& p) { p.add("width", width, "Stroke width in pixels.").range(1, 64); }

  Image operator()(const Binary& skeleton) const {
    const int radius = static_cast<int>(width / 2) + 1;
    Image result(skeleton.width() + 2 * radius, skeleton.height() + 2 * radius, 255);
    result.set_to_page(skeleton.to_page().after({{1, 0, -1.0 * radius, 0, 1, -1.0 * radius}}));
    Image kernel(2 * radius + 1, 2 * radius + 1);
    for (int y = 0; y < kernel.height(); ++y) {
      for (int x = 0; x < kernel.width(); ++x)
        kernel.at(x, y) =
            static_cast<uint8_t>(255 * std::clamp(std::hypot(x - radius, y - radius) - (width - 1) / 2, 0.0, 1.0));
    }
    for (const Pixel pixel : expand_runs(extract_runs(skeleton))) {
      for (int y = 0; y < kernel.height(); ++y) {
        uint8_t* const row = result.row(pixel.y + y) + pixel.x;
        std::transform(kernel.row(y), kernel.row(y + 1), row, row, std::ranges::min);
      }
    }
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(Skeletonize, Redraw)

}  // namespace midad
