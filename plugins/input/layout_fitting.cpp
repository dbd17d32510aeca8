#include "input/layout_fitting.hpp"

#include <format>
#include <numbers>
#include <opencv2/imgproc.hpp>

namespace midad {
namespace {

cv::Point2d compute_scale(const Layout& layout, const DecodedImage& image) {
  if (layout.size.empty()) return {1, 1};
  return {image.pixels.cols / layout.size.width, image.pixels.rows / layout.size.height};
}

/// The layout's size may be in pixels or, which differs for non-square ones, in a unit of length.
bool has_same_shape(const Layout& layout, const DecodedImage& image) {
  constexpr double tolerance = 0.05;
  const cv::Point2d scale = compute_scale(layout, image);
  return std::abs(scale.x / scale.y - 1) <= tolerance ||
         std::abs(scale.x / scale.y / image.pixel_aspect - 1) <= tolerance;
}

/// The sum of the edge strength inside the layout's lines.
double measure_covered_edges(const Layout& layout, const DecodedImage& image) {
  constexpr double max_side = 1000, noise_level = 24;
  const cv::Size size = image.pixels.size();
  const double reduction = std::min(1.0, max_side / std::max(size.width, size.height));
  cv::Mat1b edges;
  cv::resize(image.pixels, edges, {cvCeil(size.width * reduction), cvCeil(size.height * reduction)}, 0, 0,
             cv::INTER_AREA);
  cv::morphologyEx(edges, edges, cv::MORPH_GRADIENT, cv::Mat());
  edges -= noise_level;
  const cv::Point2d scale = compute_scale(layout, image) * reduction;
  const double baseline_thickness = std::clamp(0.5 * estimate_line_spacing(layout.lines) * scale.y, 3.0, max_side);
  cv::Mat1b mask(edges.size(), 0);
  for (const LayoutLine& line : layout.lines) {
    const bool has_polygon = line.polygon.size() >= 3;
    std::vector<cv::Point> points;
    for (const Point& point : has_polygon ? line.polygon : line.baseline) {
      points.emplace_back(cv::Point2d(std::clamp(point.x * scale.x, -max_side, 2 * max_side),
                                      std::clamp(point.y * scale.y, -max_side, 2 * max_side)));
    }
    if (has_polygon) {
      cv::fillPoly(mask, std::vector<std::vector<cv::Point>>{points}, 255);
    } else if (!points.empty()) {
      cv::polylines(mask, points, false, 255, cvRound(baseline_thickness));
    }
  }
  return cv::sum(edges & mask)[0];
}

bool is_in_stored_pixels(const Layout& layout, const DecodedImage& upright, const DecodedImage& stored) {
  const bool fits_stored = has_same_shape(layout, stored);
  if (fits_stored != has_same_shape(layout, upright)) return fits_stored;
  // A half turn, a mirror image or a square page has the same shape either way, so the edges inside the lines decide.
  constexpr double min_ratio = 1.02;
  return fits_stored && measure_covered_edges(layout, stored) > min_ratio * measure_covered_edges(layout, upright);
}

/// If the lines are vertical in the stored pixels, sets their rotation from the orientation tag.
void rotate_vertical_lines(std::vector<LayoutLine>& lines, int orientation) {
  if (orientation != 6 && orientation != 8) return;
  cv::Size2d total_extent;
  for (const LayoutLine& line : lines) {
    const Path& points = line.polygon.empty() ? line.baseline : line.polygon;
    if (points.empty()) continue;
    const auto [left, right] = std::ranges::minmax(points, {}, &Point::x);
    const auto [top, bottom] = std::ranges::minmax(points, {}, &Point::y);
    total_extent += cv::Size2d(right.x - left.x, bottom.y - top.y);
  }
  for (LayoutLine& line : lines) {
    if (total_extent.height > total_extent.width && line.rotation == 0) line.rotation = orientation == 6 ? 90 : -90;
  }
}

}  // namespace

bool fit_layout(Layout& layout, DecodedImage& image) {
  DecodedImage stored = image;
  undo_orientation(stored);
  const bool uses_stored_pixels = image.orientation != 1 && is_in_stored_pixels(layout, image, stored);
  if (uses_stored_pixels) {
    rotate_vertical_lines(layout.lines, image.orientation);
    image = stored;
  }
  if (!has_same_shape(layout, image)) {
    throw Error(std::format("the layout is for a page of {:.0f} by {:.0f}, but the image is {} by {}",
                            layout.size.width, layout.size.height, image.pixels.cols, image.pixels.rows));
  }
  const cv::Point2d scale = compute_scale(layout, image);
  const auto scale_points = [&](Path& points) {
    for (Point& point : points) point = {point.x * scale.x, point.y * scale.y};
  };
  for (LayoutLine& line : layout.lines) {
    scale_points(line.baseline);
    scale_points(line.polygon);
  }
  for (Region& region : layout.regions) scale_points(region.polygon);
  return uses_stored_pixels;
}

double estimate_line_spacing(const std::vector<LayoutLine>& lines) {
  std::vector<double> gaps;
  for (size_t i = 1; i < lines.size(); ++i) {
    if (lines[i].baseline.empty() || lines[i - 1].baseline.empty()) continue;
    const double angle = lines[i].rotation * std::numbers::pi / 180;
    const Point start = lines[i].baseline[0], previous = lines[i - 1].baseline[0];
    gaps.push_back(std::abs((start.x - previous.x) * std::sin(angle) + (start.y - previous.y) * std::cos(angle)));
  }
  return compute_quantile(gaps, 0.5);
}

}  // namespace midad
