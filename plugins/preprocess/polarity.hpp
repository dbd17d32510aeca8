// Determines the polarity of images whose median level may be either ink or paper.
#pragma once

#include <opencv2/imgproc.hpp>

#include "lib/geometry/levels.hpp"

namespace midad {

/// If Otsu's threshold separates two distinct classes of similar area, the paper is the class that covers most of the
/// image's border. Otherwise the result is Levels(histogram).
inline IntensityRange find_levels_by_border(const cv::Mat& image, const Histogram& histogram) {
  // A single Gaussian class, such as the grain of bare paper, has a separability of 0.64.
  constexpr double min_class_fraction = 0.22, min_separability = 0.7;
  IntensityRange levels(histogram);
  const int lower = histogram.get_quantile(min_class_fraction), upper = histogram.get_quantile(1 - min_class_fraction);
  if (4 * (upper - lower) < std::abs(levels.paper - levels.ink) || std::min(image.rows, image.cols) < 8) return levels;

  cv::Mat is_light;
  cv::threshold(image, is_light, 0, 1, cv::THRESH_OTSU);
  const double light_count = cv::countNonZero(is_light),
               light_fraction = light_count / static_cast<double>(image.total());
  if (light_fraction < min_class_fraction || light_fraction > 1 - min_class_fraction) return levels;
  cv::Scalar mean, deviation;
  cv::meanStdDev(image, mean, deviation);
  const double between_variance =
      std::pow(cv::mean(image, is_light)[0] - mean[0], 2) * light_fraction / (1 - light_fraction);
  if (between_variance < min_separability * deviation[0] * deviation[0]) return levels;

  const int border = 1 + std::min(image.rows, image.cols) / 16;
  const cv::Mat interior = is_light(cv::Rect(border, border, image.cols - 2 * border, image.rows - 2 * border));
  const bool is_paper_light =
      2 * (light_count - cv::countNonZero(interior)) > static_cast<double>(image.total() - interior.total());
  // The median represents the paper only if the paper is clearly the larger class.
  if (is_paper_light == (levels.ink < levels.paper) && is_paper_light == (light_fraction > 0.5) &&
      std::abs(light_fraction - 0.5) > 0.12)
    return levels;
  const double tail_fraction = IntensityRange::get_tail_fraction(histogram);
  levels.paper = histogram.get_quantile(is_paper_light ? 1 - 0.6 * light_fraction : 0.6 * (1 - light_fraction));
  levels.ink = histogram.get_quantile(is_paper_light ? tail_fraction : 1 - tail_fraction);
  return levels;
}

}  // namespace midad
