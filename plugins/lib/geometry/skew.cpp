#include "lib/geometry/skew.hpp"

#include <midad/opencv.hpp>
#include <numbers>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/contrast.hpp"

namespace midad {
namespace {

/// The energy of the projection profile's differences over half a line, which peaks when projecting along the rows.
double compute_profile_energy(const std::vector<cv::Point>& points, double angle, double bin_size, double radius) {
  constexpr size_t lag = 2;
  std::vector<int> bins(static_cast<size_t>(2 * radius / bin_size) + 2);
  const double cosine = std::cos(angle) / bin_size, sine = std::sin(angle) / bin_size, offset = radius / bin_size;
  for (const cv::Point& point : points) ++bins[static_cast<size_t>(offset + point.y * cosine - point.x * sine)];
  double energy = 0;
  for (size_t i = lag; i < bins.size(); ++i) energy += std::pow(bins[i] - bins[i - lag], 2);
  return energy;
}

}  // namespace

double estimate_steep_skew(const cv::Mat1b& ink_mask, double line_height) {
  constexpr size_t min_point_count = 300, max_point_count = 5000;
  constexpr int max_level_degrees = 8;
  constexpr double min_energy_ratio = 1.5, radians_per_degree = std::numbers::pi / 180;
  std::vector<cv::Point> points;
  cv::findNonZero(ink_mask, points);
  if (points.size() < min_point_count) return 0;
  const size_t stride = points.size() / max_point_count + 1;
  for (size_t i = 0; i * stride < points.size(); ++i) points[i] = points[i * stride];
  points.resize(points.size() / stride);

  const double radius = std::hypot(ink_mask.cols, ink_mask.rows);
  double level_energy = 0, steep_energy = 0;
  int steep_degrees = 0;
  for (int degrees = -45; degrees < 135; ++degrees) {
    const double energy = compute_profile_energy(points, degrees * radians_per_degree, line_height / 4, radius);
    const int skew_degrees = degrees < 45 ? degrees : degrees - 90;
    if (std::abs(skew_degrees) <= max_level_degrees) {
      level_energy = std::max(level_energy, energy);
    } else if (energy > steep_energy) {
      steep_energy = energy;
      steep_degrees = skew_degrees;
    }
  }
  return steep_energy > min_energy_ratio * level_energy ? steep_degrees * radians_per_degree : 0;
}

Image rotate_page(const Image& page, double angle) {
  constexpr double max_pixel_count = 50e6, max_side_length = 30000;
  const double cosine = std::cos(angle), sine = std::sin(angle);
  const cv::Size2d extent(page.width() * cosine + page.height() * std::abs(sine),
                          page.height() * cosine + page.width() * std::abs(sine));
  const double scale = std::min(
      {1.0, std::sqrt(max_pixel_count / extent.area()), max_side_length / std::hypot(page.width(), page.height())});
  const cv::Mat1b source = resize_image(view(page), {cvCeil(page.width() * scale), cvCeil(page.height() * scale)});
  const cv::Size size(cvCeil(extent.width * scale), cvCeil(extent.height * scale));
  const Affine to_source = Affine{{cosine, -sine, source.cols / 2.0, sine, cosine, source.rows / 2.0}}.after(
      {{1, 0, -size.width / 2.0, 0, 1, -size.height / 2.0}});
  cv::Mat1b rotated;
  cv::warpAffine(source, rotated, cv::Matx23d(to_source.m.data()), size, cv::INTER_LINEAR | cv::WARP_INVERSE_MAP,
                 cv::BORDER_CONSTANT, cv::mean(source));
  const Affine source_to_image{{1.0 * page.width() / source.cols, 0, 0, 0, 1.0 * page.height() / source.rows, 0}};
  return from_mat<Image>(rotated, page.to_page().after(source_to_image).after(to_source));
}

}  // namespace midad
