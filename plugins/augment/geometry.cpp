// Geometric augmentations.
#include "augment/augmenter.hpp"
#include "lib/geometry/levels.hpp"

namespace midad {
namespace {

constexpr double radians_per_degree = std::numbers::pi / 180;

cv::Scalar estimate_background(const Image& image) { return Histogram(image).get_quantile(0.5); }

/// Applies `map` about the centre, and widens the canvas to fit the result.
cv::Mat apply_linear_map(const Image& image, const cv::Matx22d& map, double offset_y = 0) {
  const cv::Vec2d size(image.width(), image.height());
  const cv::Size canvas(std::max(1, cvRound(std::abs(map(0, 0)) * size[0] + std::abs(map(0, 1)) * size[1])),
                        image.height());
  const cv::Vec2d shift =
      cv::Vec2d(canvas.width - 1, canvas.height - 1 + 2 * offset_y) / 2 - map * (size - cv::Vec2d(1, 1)) / 2;
  cv::Mat result;
  cv::warpAffine(view(image), result, cv::Matx23d(map(0, 0), map(0, 1), shift[0], map(1, 0), map(1, 1), shift[1]),
                 canvas, cv::INTER_LINEAR, cv::BORDER_CONSTANT, estimate_background(image));
  return result;
}

struct Rotation {
  static constexpr auto name = "rotation";
  static constexpr auto summary =
      "Rotates the image. The angle is limited so that the ends of a long line stay inside.";
  double max_angle = 4;

  void declare(Params& p) { p.add("max_angle", max_angle, "The maximum angle in degrees.").range(0, 45); }
  cv::Mat apply(const Image& image, Random& random) const {
    const double limit = std::min(max_angle * radians_per_degree, 0.25 * image.height() / image.width());
    const double angle = random.uniform(-limit, limit);
    return apply_linear_map(image, {std::cos(angle), -std::sin(angle), std::sin(angle), std::cos(angle)});
  }
};

struct Shear {
  static constexpr auto name = "shear";
  static constexpr auto summary = "Shears the image horizontally.";
  double max_angle = 25;

  void declare(Params& p) { p.add("max_angle", max_angle, "The maximum shear angle in degrees.").range(0, 60); }
  cv::Mat apply(const Image& image, Random& random) const {
    return apply_linear_map(image, {1, std::tan(random.uniform(-max_angle, max_angle) * radians_per_degree), 0, 1});
  }
};

struct Stretch {
  static constexpr auto name = "stretch";
  static constexpr auto summary = "Scales the image independently in x and y, and shifts it vertically.";
  double horizontal = 0.25, vertical = 0.15;

  void declare(Params& p) {
    p.add("horizontal", horizontal, "The maximum relative change of the width.").range(0, 1);
    p.add("vertical", vertical, "The maximum relative change of the height.").range(0, 1);
  }
  cv::Mat apply(const Image& image, Random& random) const {
    const double scale_x = std::pow(1 + horizontal, random.uniform(-1, 1));
    const double scale_y = std::pow(1 + vertical, random.uniform(-1.5, 1));
    return apply_linear_map(image, {scale_x, 0, 0, scale_y}, random.uniform(-0.4, 0.4) * vertical * image.height());
  }
};

struct Perspective {
  static constexpr auto name = "perspective";
  static constexpr auto summary = "Applies a perspective transform that displaces the four corners independently.";
  double strength = 0.1;

  void declare(Params& p) {
    p.add("strength", strength, "The maximum displacement of a corner, as a fraction of the height.").range(0, 0.3);
  }
  cv::Mat apply(const Image& image, Random& random) const {
    const auto width = static_cast<float>(image.width()), height = static_cast<float>(image.height());
    const std::vector<cv::Point2f> corners{{0, 0}, {width, 0}, {width, height}, {0, height}};
    std::vector<cv::Point2f> displaced_corners = corners;
    const double max_offset = strength * std::min(width, height);
    for (cv::Point2f& corner : displaced_corners) {
      corner.x += static_cast<float>(random.uniform(-max_offset, max_offset));
      corner.y += static_cast<float>(random.uniform(-max_offset, max_offset));
    }
    cv::Mat result;
    cv::warpPerspective(view(image), result, cv::getPerspectiveTransform(corners, displaced_corners),
                        view(image).size(), cv::INTER_LINEAR, cv::BORDER_CONSTANT, estimate_background(image));
    return result;
  }
};

struct Elastic {
  static constexpr auto name = "elastic";
  static constexpr auto summary = "Deforms the image by a smooth random displacement field.";
  double strength = 0.04, spacing = 0.4;

  void declare(Params& p) {
    p.add("strength", strength, "The standard deviation of the displacements, as a fraction of the height.")
        .range(0, 0.3);
    p.add("spacing", spacing, "The distance between independent displacements, as a fraction of the height.")
        .range(0.05, 4);
  }
  cv::Mat apply(const Image& image, Random& random) const {
    const double step = std::max(2.0, spacing * image.height() * random.uniform(0.75, 1.5));
    cv::Mat2f knots(cvRound(image.height() / step) + 1, cvRound(image.width() / step) + 1), map;
    cv::RNG(random.bits()).fill(knots, cv::RNG::NORMAL, cv::Scalar::all(0), cv::Scalar::all(strength * image.height()));
    cv::resize(knots, map, view(image).size(), 0, 0, cv::INTER_CUBIC);
    for (int y = 0; y < map.rows; ++y) {
      for (int x = 0; x < map.cols; ++x) map(y, x) += cv::Vec2f(static_cast<float>(x), static_cast<float>(y));
    }
    cv::Mat result;
    cv::remap(view(image), result, map, cv::noArray(), cv::INTER_LINEAR, cv::BORDER_CONSTANT,
              estimate_background(image));
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(Augmenter<Rotation>, Augmenter<Shear>, Augmenter<Stretch>, Augmenter<Perspective>, Augmenter<Elastic>)

}  // namespace midad
