// Conversions of sample depth and colour that several decoders share.
#include "lib/image_io/codecs.hpp"

namespace midad {

cv::Mat convert_to_8_bits(cv::Mat pixels) {
  if (pixels.depth() == CV_16U) {
    // Scanners store 10 or 12 bits in 16 without scaling them.
    double max_value = 0;
    cv::minMaxLoc(pixels.reshape(1), nullptr, &max_value);
    pixels.convertTo(pixels, CV_8U, max_value < 256 ? 1 : max_value < 4096 ? 255 / 4095.0 : 1 / 257.0);
  } else if (pixels.depth() != CV_8U) {
    cv::normalize(pixels, pixels, 0, 255, cv::NORM_MINMAX, CV_8U);
  }
  return pixels;
}

cv::Mat convert_inverted_cmyk(const cv::Mat& pixels) {
  std::vector<cv::Mat> inks;
  cv::split(pixels, inks);
  cv::Mat colours;
  cv::merge(std::vector<cv::Mat>{inks[2].mul(inks[3], 1 / 255.0), inks[1].mul(inks[3], 1 / 255.0),
                                 inks[0].mul(inks[3], 1 / 255.0)},
            colours);
  return colours;
}

void unpremultiply_alpha(cv::Mat& pixels) {
  std::vector<cv::Mat> channels;
  cv::split(pixels, channels);
  for (size_t i = 0; i + 1 < channels.size(); ++i) cv::divide(channels[i], channels.back(), channels[i], 255);
  cv::merge(channels, pixels);
}

}  // namespace midad
