#include "preprocess/straighten.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>
#include <ranges>

#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

/// y as a polynomial in x, which is scaled to [-1, 1] over the ink.
struct Curve {
  double centre = 0, half_width = 1;
  cv::Vec3d coefficients = {};

  cv::Vec3d get_basis(double x) const {
    const double t = std::clamp((x - centre) / half_width, -1.1, 1.1);
    return {1, t, t * t - 1.0 / 3};
  }
  double operator()(double x) const { return coefficients.dot(get_basis(x)); }
  double get_residual(const Run& run) const { return run.y - (*this)((run.begin + run.end) / 2.0); }
};

Box compute_bounds(const Runs& runs) {
  Box bounds;
  for (const Run& run : runs) bounds.unite(run.get_box());
  return bounds;
}

Curve fit_curve(const Runs& runs, int degree) {
  const Box bounds = compute_bounds(runs);
  Curve curve{(bounds.left + bounds.right) / 2.0, bounds.width() / 2.0};
  cv::Matx33d normal_matrix = cv::Matx33d::eye() * 1e-6;
  cv::Vec3d moments;
  for (const Run& run : runs) {
    const cv::Vec3d basis =
        curve.get_basis((run.begin + run.end) / 2.0).mul({1, 1.0 * (degree > 0), 1.0 * (degree > 1)});
    normal_matrix += run.length() * basis * basis.t();
    moments += run.length() * run.y * basis;
  }
  curve.coefficients = normal_matrix.solve(moments, cv::DECOMP_CHOLESKY);
  return curve;
}

/// The distance from the curve within which 85% of the runs lie: about a quarter of a line's height.
double compute_spread(const Runs& runs, const Curve& curve) {
  auto distances = runs | std::views::transform([&](const Run& run) { return std::abs(curve.get_residual(run)); }) |
                   std::ranges::to<std::vector>();
  const auto quantile = distances.begin() + std::ssize(distances) * 85 / 100;
  std::ranges::nth_element(distances, quantile);
  return std::max(*quantile, 2.0);
}

/// Short lines get a lower degree, since the shapes of a few letters would bias the fit.
Curve fit_centre_line(const Runs& runs) {
  const Curve parabola = fit_curve(runs, 2);
  const double aspect_ratio = parabola.half_width / (2 * compute_spread(runs, parabola));
  return aspect_ratio > 9 ? parabola : fit_curve(runs, aspect_ratio > 4.5 ? 1 : 0);
}

Runs remove_distant_components(const Runs& runs, const Curve& curve) {
  const double max_distance = 5 * compute_spread(runs, curve);
  const auto is_near = [&](const Run& run) { return std::abs(curve.get_residual(run)) <= max_distance; };
  if (std::ranges::all_of(runs, is_near)) return runs;
  const Components components(runs);
  std::vector<bool> is_retained(components.items.size());
  for (const auto [run, component] : std::views::zip(runs, components.run_labels)) {
    if (is_near(run)) is_retained[component] = true;
  }
  Runs remaining_runs;
  for (const auto [run, component] : std::views::zip(runs, components.run_labels)) {
    if (is_retained[component]) remaining_runs.push_back(run);
  }
  return remaining_runs;
}

}  // namespace

std::optional<StraightLine> straighten_line(const cv::Mat& line, int ink_threshold) {
  constexpr double max_height_ratio = 0.9;
  Runs runs = extract_runs(from_mat<Binary>((line < ink_threshold) & 1));
  // cv::remap addresses pixels with 16 bits.
  if (runs.size() < 30 || std::max(line.cols, line.rows) >= INT16_MAX) return std::nullopt;
  const int original_height = compute_bounds(runs).height();
  Curve curve = fit_centre_line(runs);
  for (size_t run_count = 0, iteration = 0; run_count != runs.size() && iteration < 3; ++iteration) {
    run_count = runs.size();
    runs = remove_distant_components(runs, curve);
    if (runs.size() < run_count) curve = fit_centre_line(runs);
  }
  const auto [top, bottom] =
      std::ranges::minmax(runs | std::views::transform([&](const Run& run) { return curve.get_residual(run); }));
  const double ink_height = bottom - top + 1;
  if (ink_height > max_height_ratio * original_height) return std::nullopt;

  const Box bounds = compute_bounds(runs);
  const int margin = cvCeil(ink_height / 4);
  const cv::Point2d origin(bounds.left - margin, top - margin);
  cv::Mat2f map(cvCeil(ink_height) + 2 * margin, std::min(bounds.width() + 2 * margin, INT16_MAX - 1));
  for (int x = 0; x < map.cols; ++x) map(0, x) = cv::Point2f(origin + cv::Point2d(x, curve(origin.x + x)));
  for (int y = 1; y < map.rows; ++y) cv::add(map.row(0), cv::Scalar(0, y), map.row(y));
  const double slope = curve.coefficients[1] / curve.half_width;
  StraightLine straight{
      {}, {{1, 0, origin.x, slope, 1, origin.y + curve.coefficients[0] + slope * (origin.x - curve.centre)}}};
  cv::remap(line, straight.pixels, map, cv::noArray(), cv::INTER_LINEAR, cv::BORDER_CONSTANT, 255);
  return straight;
}

}  // namespace midad
