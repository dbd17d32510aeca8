#pragma once

#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

namespace midad {

/// Wraps an effect as a stage. The effect has `name`, `summary`, `declare` and `cv::Mat apply(const Image&, Random&)`,
/// and preserves the image height.
template <class Effect>
struct Augmenter : Effect {
  double probability = 0.5;

  void declare(Params& p) {
    p.add("probability", probability, "The probability that a sample is changed.").range(0, 1);
    Effect::declare(p);
  }
  Image operator()(const Image& image, Random& random) const {
    return random.chance(probability) ? from_mat<Image>(this->apply(image, random), image.to_page()) : image;
  }
};

}  // namespace midad
