// Stages that crop and resize binary images.
#include <midad/plugin.hpp>

#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

struct Crop {
  static constexpr auto name = "crop";
  static constexpr auto summary = "Crops the image to its ink.";
  double deviations = 0, min_aspect_ratio = 0;

  void declare(Params& p) {
    p.add("deviations", deviations,
          "If not 0, crops at this many standard deviations from the ink's centroid, which is robust to stray marks.")
        .range(0, 10);
    p.add("flattest", min_aspect_ratio,
          "The minimum ratio of the short side to the long side, which preserves the shape of a single stroke.")
        .range(0, 1);
  }

  std::optional<Binary> operator()(const Binary& image) const {
    const Runs runs = extract_runs(image);
    if (runs.empty()) return std::nullopt;
    Box box;
    for (const Run& run : runs) box.unite(run.get_box());
    if (deviations > 0) {
      const Moments ink(runs);
      const double radius_x = deviations * std::sqrt(ink.xx + 1.0 / 12),
                   radius_y = deviations * std::sqrt(ink.yy + 1.0 / 12);
      const auto round_to_pixel = [](double position) { return static_cast<int>(std::lround(position)); };
      box = {round_to_pixel(ink.x - radius_x), round_to_pixel(ink.y - radius_y), round_to_pixel(ink.x + radius_x) + 1,
             round_to_pixel(ink.y + radius_y) + 1};
    }
    // The cap prevents quadratic memory use for a very long thin line.
    const int min_side = std::min(static_cast<int>(min_aspect_ratio * std::max(box.width(), box.height())), 1024);
    const int padding_x = std::max(0, min_side - box.width() + 1) / 2,
              padding_y = std::max(0, min_side - box.height() + 1) / 2;
    return rasterize_runs(runs,
                          {box.left - padding_x, box.top - padding_y, box.right + padding_x, box.bottom + padding_y},
                          image.to_page());
  }
};

struct NormalizeSize {
  static constexpr auto name = "normalize_size";
  static constexpr auto summary = "Scales the ink to a fixed size, without losing thin strokes.";
  static constexpr double max_width = 32000;
  int width = 0, height = 64;

  void declare(Params& p) {
    p.add("width", width, "Width in pixels; 0 keeps the aspect ratio.").range(0, 4096);
    p.add("height", height, "Height in pixels.").range(4, 4096);
  }

  Binary operator()(const Binary& image) const {
    const double result_width =
        width > 0 ? width : std::max(1.0, std::round(1.0 * height * image.width() / image.height()));
    if (result_width > max_width) throw Error("the image would be more than 32000 pixels wide", MIDAD_LIMIT_EXCEEDED);
    Binary result(static_cast<int>(result_width), height);
    std::vector<float> coverage(result.size());
    accumulate_coverage(extract_runs(image), make_uniform_edges(image.width(), result.width()),
                        make_uniform_edges(image.height(), height), coverage.data(), static_cast<size_t>(result_width));
    // When downscaling, half a source pixel sets the result, so that thin strokes stay connected.
    const double scale_x = result_width / image.width(), scale_y = 1.0 * height / image.height();
    const auto min_coverage = static_cast<float>(0.49 * std::min(1.0, scale_x) * std::min(1.0, scale_y));
    std::ranges::transform(coverage, result.begin(), [=](float fraction) { return fraction >= min_coverage; });
    result.set_to_page(image.to_page().after({{1 / scale_x, 0, 0, 0, 1 / scale_y, 0}}));
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(Crop, NormalizeSize)

}  // namespace midad
