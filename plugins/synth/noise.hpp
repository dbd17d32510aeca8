// Smooth random fields.
#pragma once

#include <midad/random.hpp>
#include <opencv2/imgproc.hpp>

namespace midad::synth {

/// Value noise in [-1, 1] with a correlation length of about 1.
class Noise {
 public:
  explicit Noise(Random& random) : seed_(random.bits()) {}

  double operator()(double x) const { return sample_row(x, 0); }
  double operator()(double x, double y) const {
    const double row = std::floor(y);
    return std::lerp(sample_row(x, static_cast<int64_t>(row)), sample_row(x, static_cast<int64_t>(row) + 1),
                     smoothstep(y - row));
  }

 private:
  static double smoothstep(double t) { return t * t * (3 - 2 * t); }
  double sample_row(double x, int64_t row) const {
    const double column = std::floor(x);
    const uint64_t knot = seed_ + static_cast<uint64_t>(static_cast<int64_t>(column) + (row << 32));
    const double left = Random(knot).uniform(-1, 1);
    return left + (Random(knot + 1).uniform(-1, 1) - left) * smoothstep(x - column);
  }

  uint64_t seed_;
};

/// Returns value noise in [-1, 1] with a correlation length of about `wavelength` pixels.
inline cv::Mat1f make_value_noise(cv::Size size, double wavelength, Random& random) {
  cv::Mat1f knots(cvRound(size.height / wavelength) + 2, cvRound(size.width / wavelength) + 2), field;
  cv::RNG(random.bits()).fill(knots, cv::RNG::UNIFORM, -1, 1);
  cv::resize(knots, field, size);
  return field;
}

}  // namespace midad::synth
