#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/levels.hpp"

namespace midad {
namespace {

/// Returns the upper bound of the dark class that maximises the between-class variance.
int compute_otsu_threshold(const Histogram& histogram) {
  const auto total = static_cast<double>(histogram.total);
  double sum = 0, dark_count = 0, dark_sum = 0, max_variance = 0;
  for (size_t level = 0; level < 256; ++level) sum += static_cast<double>(level * histogram.counts[level]);
  size_t threshold = 0;
  for (size_t level = 0; level < 255; ++level) {
    if (histogram.counts[level] == 0) continue;
    dark_count += static_cast<double>(histogram.counts[level]);
    dark_sum += static_cast<double>(level * histogram.counts[level]);
    const double variance =
        dark_count < total ? std::pow(sum * dark_count - dark_sum * total, 2) / (dark_count * (total - dark_count)) : 0;
    if (variance > max_variance) {
      max_variance = variance;
      threshold = level;
    }
  }
  return static_cast<int>(threshold);
}

struct Binarize {
  static constexpr auto name = "binarize";
  static constexpr auto summary = "Separates ink from paper. A blank image yields nothing, and is rejected.";
  enum class Method { otsu, sauvola } method = Method::otsu;
  enum class Ink { automatic, dark_count, light } ink = Ink::automatic;
  int window = 31;
  double k = 0.2;

  void declare(Params& p) {
    p.add("method", method, "A global threshold, or a local one for each pixel.", {"otsu", "sauvola"});
    p.add("ink", ink, "`auto` selects light ink only if its contrast is much higher than that of any dark ink.",
          {"auto", "dark", "light"});
    p.add("window", window, "Sauvola's window in pixels.").range(3, 501);
    p.add("k", k, "Sauvola's k; higher values keep fewer pixels.").range(0, 1);
  }

  std::optional<Binary> operator()(const Image& image) const {
    const Histogram histogram(image);
    const IntensityRange levels(histogram);
    if (levels.is_blank()) return std::nullopt;
    const bool is_ink_light = ink == Ink::automatic ? levels.ink > levels.paper : ink == Ink::light;
    Binary result(image.width(), image.height());
    result.set_to_page(image.to_page());
    if (method == Method::sauvola) {
      apply_sauvola(is_ink_light ? cv::Mat(255 - view(image)) : view(image), view(result));
    } else {
      const auto threshold = static_cast<uint8_t>(compute_otsu_threshold(histogram));
      std::ranges::transform(image, result.begin(), [=](uint8_t level) { return (level > threshold) == is_ink_light; });
    }
    return result;
  }

 private:
  void apply_sauvola(const cv::Mat& grey, const cv::Mat& result) const {
    const cv::Size size(window | 1, window | 1);
    cv::Mat levels, mean, squares, deviation;
    grey.convertTo(levels, CV_32F);
    cv::boxFilter(levels, mean, CV_32F, size);
    cv::sqrBoxFilter(levels, squares, CV_32F, size);
    cv::sqrt(cv::max(squares - mean.mul(mean), 0), deviation);
    cv::bitwise_and(levels <= mean.mul(deviation * (k / 128) + (1 - k)), 1, result);
  }
};

}  // namespace

MIDAD_PLUGIN(Binarize)

}  // namespace midad
