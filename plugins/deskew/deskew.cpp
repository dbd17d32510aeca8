// Skew and slant correction. Integer shears neither drop nor duplicate pixels, so a skeleton keeps its dots.
#include <format>
#include <midad/plugin.hpp>

#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

using Pixels = std::vector<Pixel>;
constexpr double radians_per_degree = std::numbers::pi / 180;

int round_to_int(double value) { return static_cast<int>(value + (value < 0 ? -0.5 : 0.5)); }

Binary rasterize_pixels(const Pixels& pixels, const Binary& source, const Affine& to_source) {
  Runs runs;
  runs.reserve(pixels.size());
  Box box;
  for (const Pixel pixel : pixels) box.unite(runs.emplace_back(Run{pixel.y, pixel.x, pixel.x + 1}).get_box());
  if (1.0 * box.width() * box.height() > 1e8 + 4.0 * source.width() * source.height())
    throw Error(std::format("the rotated or sheared image would have {}x{} pixels, which exceeds the size limit",
                            box.width(), box.height()),
                MIDAD_LIMIT_EXCEEDED);
  return rasterize_runs(runs, box, source.to_page().after(to_source));
}

/// Rotates the pixels so that a line that descends to the right by `angle` becomes horizontal (Paeth's three shears).
Binary rotate_pixels(const Binary& image, Pixels pixels, double angle) {
  if (angle == 0 || pixels.empty()) return image;
  const double shear = std::tan(angle / 2), sine = std::sin(angle), cosine = std::cos(angle);
  for (Pixel& pixel : pixels) {
    pixel.x += round_to_int(shear * pixel.y);
    pixel.y -= round_to_int(sine * pixel.x);
    pixel.x += round_to_int(shear * pixel.y);
  }
  return rasterize_pixels(pixels, image, {{cosine, -sine, 0, sine, cosine, 0}});
}

/// Searches for the projection direction with the minimum entropy.
struct AngleSearch {
  double max_angle, step;

  void declare(Params& p, double limit) {
    p.add("max_angle", max_angle, "Maximum absolute angle of the search, in degrees.").range(0, limit);
    p.add("step", step, "Step of the search, in degrees.").range(0.01, 45);
  }

  /// Returns the angle in radians whose projection has the minimum entropy. `get_axis(angle)` returns the coefficients
  /// of x and y. The smallest angle breaks ties.
  template <class Axis>
  double find_min_entropy_angle(const Binary& image, const Pixels& pixels, const Axis& get_axis) const {
    const int max_projection = 2 * (image.width() + image.height());
    std::vector<int> bins(2 * static_cast<size_t>(max_projection) + 1);
    const double origin = max_projection + 0.5;
    double best_angle = 0, max_concentration = -1;
    for (int i = 0; i <= 2 * static_cast<int>(max_angle / step + 1e-9); ++i) {
      const int step_index = i % 2 == 0 ? i / 2 : -(i + 1) / 2;
      const double angle = step_index * step * radians_per_degree;
      const auto [x_coefficient, y_coefficient] = get_axis(angle);
      for (const Pixel pixel : pixels)
        ++bins[static_cast<size_t>(static_cast<int>(x_coefficient * pixel.x + y_coefficient * pixel.y + origin))];
      // The entropy is log N - sum(n log n) / N.
      double concentration = 0;
      for (int& count : bins) {
        if (count > 1) concentration += count * std::log(count);
        count = 0;
      }
      if (concentration > max_concentration + 1e-9) {
        max_concentration = concentration;
        best_angle = angle;
      }
    }
    return best_angle;
  }
};

struct Deskew {
  static constexpr auto name = "deskew";
  static constexpr auto summary = "Corrects skew by the angle whose horizontal projection has the minimum entropy.";
  AngleSearch search{5, 1};
  enum class ProjectedPixels { ink, contour } projected_pixels = ProjectedPixels::ink;

  void declare(Params& p) {
    search.declare(p, 45);
    p.add("count", projected_pixels, "Projects all foreground pixels, or only the contour.", {"ink", "contour"});
  }

  Binary operator()(const Binary& image) const {
    const Pixels pixels = expand_runs(extract_runs(image));
    Pixels projected = pixels;
    if (projected_pixels == ProjectedPixels::contour) {
      std::erase_if(projected, [&](Pixel p) {
        const bool is_interior = p.x > 0 && p.y > 0 && p.x + 1 < image.width() && p.y + 1 < image.height();
        return is_interior && image.at(p.x - 1, p.y) && image.at(p.x + 1, p.y) && image.at(p.x, p.y - 1) &&
               image.at(p.x, p.y + 1);
      });
    }
    return rotate_pixels(image, pixels, search.find_min_entropy_angle(image, projected, [](double angle) {
      return std::pair(-std::sin(angle), std::cos(angle));
    }));
  }
};

struct DeskewByMoments {
  static constexpr auto name = "deskew_moments";
  static constexpr auto summary = "Corrects skew by the principal axis of the foreground.";
  double max_angle = 5;

  void declare(Params& p) { p.add("max_angle", max_angle, "Maximum rotation in degrees.").range(0, 45); }

  Binary operator()(const Binary& image) const {
    const Runs runs = extract_runs(image);
    const Moments moments(runs);
    // The principal axis estimates the baseline only if the shape is much wider than high.
    if (moments.xx < 2 * moments.yy) return image;
    const double limit = max_angle * radians_per_degree;
    return rotate_pixels(image, expand_runs(runs),
                         std::clamp(std::atan2(2 * moments.xy, moments.xx - moments.yy) / 2, -limit, limit));
  }
};

struct Deslant {
  static constexpr auto name = "deslant";
  static constexpr auto summary = "Corrects slant by the shear whose vertical projection has the minimum entropy.";
  AngleSearch search{40, 5};

  void declare(Params& p) { search.declare(p, 60); }

  Binary operator()(const Binary& image) const {
    Pixels pixels = expand_runs(extract_runs(image));
    const double shear = std::tan(
        search.find_min_entropy_angle(image, pixels, [](double angle) { return std::pair(1.0, std::tan(angle)); }));
    if (shear == 0) return image;
    for (auto& [x, y] : pixels) x += round_to_int(shear * y);
    return rasterize_pixels(pixels, image, {{1, -shear, 0, 0, 1, 0}});
  }
};

}  // namespace

MIDAD_PLUGIN(Deskew, DeskewByMoments, Deslant)

}  // namespace midad
