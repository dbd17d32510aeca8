// Photometric augmentations.
#include "augment/augmenter.hpp"

namespace midad {
namespace {

struct StrokeWidth {
  static constexpr auto name = "stroke_width";
  static constexpr auto summary = "Makes dark strokes thicker or thinner.";
  double max_increase = 1.5, max_decrease = 0.6;

  void declare(Params& p) {
    p.add("thicker", max_increase, "The maximum increase in pixels.").range(0, 16);
    p.add("thinner", max_decrease, "The maximum decrease in pixels.").range(0, 16);
  }
  cv::Mat apply(const Image& image, Random& random) const {
    const double change = random.uniform(-max_decrease, max_increase);
    const auto apply_morphology = [&](int pixels) {
      cv::Mat result;
      cv::morphologyEx(view(image), result, change > 0 ? cv::MORPH_ERODE : cv::MORPH_DILATE,
                       cv::Mat::ones(pixels + 1, pixels + 1, CV_8U));
      return result;
    };
    const int integer_part = static_cast<int>(std::abs(change));
    const double fractional_part = std::abs(change) - integer_part;
    return apply_morphology(integer_part) * (1 - fractional_part) +
           apply_morphology(integer_part + 1) * fractional_part;
  }
};

struct BrightnessContrast {
  static constexpr auto name = "brightness_contrast";
  static constexpr auto summary = "Changes brightness, contrast and gamma.";
  double brightness = 0.1, contrast = 0.3, gamma = 0.5;

  void declare(Params& p) {
    p.add("brightness", brightness, "The maximum shift, as a fraction of the intensity range.").range(0, 1);
    p.add("contrast", contrast, "The maximum relative change of the contrast.").range(0, 0.95);
    p.add("gamma", gamma, "The maximum natural logarithm of the gamma.").range(0, 2);
  }
  cv::Mat apply(const Image& image, Random& random) const {
    const double shift = random.uniform(-brightness, brightness), gain = 1 + random.uniform(-contrast, contrast);
    const double exponent = std::exp(random.uniform(-gamma, gamma));
    cv::Mat1b table(1, 256);
    for (int level = 0; level < 256; ++level)
      table(level) = cv::saturate_cast<uint8_t>(255 * (1 + shift - gain * (1 - std::pow(level / 255.0, exponent))));
    cv::Mat result;
    cv::LUT(view(image), table, result);
    return result;
  }
};

struct GaussianNoise {
  static constexpr auto name = "gaussian_noise";
  static constexpr auto summary = "Adds independent noise to each pixel.";
  double sigma = 15;

  void declare(Params& p) { p.add("sigma", sigma, "The maximum standard deviation in grey levels.").range(0, 128); }
  cv::Mat apply(const Image& image, Random& random) const {
    cv::Mat noise(view(image).size(), CV_16S), result;
    const double deviation = random.uniform(0, sigma);
    cv::RNG(random.bits()).fill(noise, cv::RNG::NORMAL, 0, deviation);
    cv::add(view(image), noise, result, cv::noArray(), CV_8U);
    return result;
  }
};

struct SaltAndPepper {
  static constexpr auto name = "salt_and_pepper";
  static constexpr auto summary = "Sets random pixels to white or black.";
  double amount = 0.01;

  void declare(Params& p) { p.add("amount", amount, "The maximum fraction of the pixels.").range(0, 1); }
  cv::Mat apply(const Image& image, Random& random) const {
    cv::Mat result = view(image).clone();
    for (auto remaining_count = std::lround(random.uniform(0, amount) * static_cast<double>(image.size()));
         remaining_count > 0; --remaining_count) {
      result.data[random.below(image.size())] = remaining_count % 2 == 0 ? 0 : 255;
    }
    return result;
  }
};

struct GaussianBlur {
  static constexpr auto name = "gaussian_blur";
  static constexpr auto summary = "Simulates defocus with a Gaussian filter.";
  double sigma = 1;

  void declare(Params& p) { p.add("sigma", sigma, "The maximum standard deviation in pixels.").range(0.1, 16); }
  cv::Mat apply(const Image& image, Random& random) const {
    cv::Mat result;
    cv::GaussianBlur(view(image), result, {}, sigma * random.uniform(0.4, 1));
    return result;
  }
};

struct MotionBlur {
  static constexpr auto name = "motion_blur";
  static constexpr auto summary = "Simulates camera motion in a random direction.";
  double length = 4;

  void declare(Params& p) { p.add("length", length, "The maximum length of the blur in pixels.").range(1, 32); }
  cv::Mat apply(const Image& image, Random& random) const {
    constexpr int sample_count = 32;
    const double max_offset = random.uniform(1, length) / 2, angle = random.uniform(0, std::numbers::pi);
    const int radius = cvCeil(max_offset);
    cv::Mat1f kernel = cv::Mat1f::zeros(2 * radius + 1, 2 * radius + 1);
    for (int i = 0; i <= sample_count; ++i) {
      const double offset = max_offset * (2.0 * i / sample_count - 1);
      kernel(radius + cvRound(offset * std::sin(angle)), radius + cvRound(offset * std::cos(angle))) +=
          1.0F / (sample_count + 1);
    }
    cv::Mat result;
    cv::filter2D(view(image), result, -1, kernel);
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(Augmenter<StrokeWidth>, Augmenter<BrightnessContrast>, Augmenter<GaussianNoise>, Augmenter<SaltAndPepper>,
             Augmenter<GaussianBlur>, Augmenter<MotionBlur>)

}  // namespace midad
