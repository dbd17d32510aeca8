#include "lib/geometry/contrast.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/levels.hpp"

namespace midad {

cv::Mat1b resize_image(cv::Mat1b pixels, cv::Size size) {
  // Reduction by 2 is several times faster than by other factors.
  while (pixels.cols >= 2 * size.width && pixels.rows >= 2 * size.height)
    cv::resize(pixels, pixels, pixels.size() / 2, 0, 0, cv::INTER_LINEAR);
  cv::Mat1b result;
  cv::resize(pixels, result, size);
  return result;
}

cv::Mat1b estimate_background(const cv::Mat1b& grey) {
  cv::Mat1b coarse = resize_image(grey, {(grey.cols + 7) / 8, (grey.rows + 7) / 8}), background;
  cv::medianBlur(coarse, coarse, 9);
  cv::resize(coarse, background, grey.size());
  return background;
}

double measure_ink_contrast(const cv::Mat1b& grey, const cv::Mat1b& background) {
  constexpr double min_contrast = 30;
  const Histogram darker(from_mat<Image>(background - grey)), lighter(from_mat<Image>(grey - background));
  const double peak_fraction = 1 - std::min(0.005, 400.0 / static_cast<double>(grey.total()));
  const bool is_ink_light =
      lighter.get_quantile(0.99) > (cv::mean(background)[0] < 128 ? 1 : 2) * darker.get_quantile(0.99) + 5;
  const Histogram& ink = is_ink_light ? lighter : darker;
  // The quantiles ignore dark borders on a faint page, and paper noise on a nearly empty one.
  return (is_ink_light ? -1 : 1) *
         std::max({min_contrast, 1.0 * ink.get_quantile(0.99), 0.5 * ink.get_quantile(peak_fraction)});
}

cv::Mat1b make_contrast_map(const cv::Mat1b& grey, double ink_contrast) {
  const double gain = contrast_map_range / ink_contrast;
  cv::Mat1b levels = estimate_background(grey);
  cv::addWeighted(levels, gain, grey, -gain, contrast_map_zero, levels);
  return levels;
}

}  // namespace midad
