#include "lib/geometry/strip.hpp"

#include <midad/opencv.hpp>
#include <numbers>
#include <opencv2/imgproc.hpp>

namespace midad {
namespace {

constexpr int height_probe_count = 48;
constexpr double max_strip_length = 32000;  // cv::remap addresses pixels with 16 bits.

/// A coordinate frame with x along the line and y perpendicular to it, downwards.
struct Frame {
  cv::Point2d origin, along;

  cv::Point2d get_normal() const { return {-along.y, along.x}; }
  Points to_local(Points points) const {
    for (cv::Point2d& point : points) point = {(point - origin).dot(along), (point - origin).dot(get_normal())};
    return points;
  }
  cv::Point2d to_page(double x, double y) const { return origin + x * along + y * get_normal(); }
};

struct Strip {
  Frame frame;
  Points baseline;
  double left = 0, right = 0, above = 0, below = 0;

  Strip(const Points& page_baseline, const Points& outline) {
    const cv::Point2d chord = page_baseline.empty() ? cv::Point2d() : page_baseline.back() - page_baseline.front();
    if (!(cv::norm(chord) > 0)) throw Error("its baseline has no length");
    frame = {page_baseline.front(), chord / cv::norm(chord)};
    baseline = frame.to_local(page_baseline);
    std::ranges::stable_sort(baseline, {}, &cv::Point2d::x);
    left = baseline.front().x;
    right = baseline.back().x;
    if (outline.size() >= 3) measure_outline(frame.to_local(outline));
  }

  /// Uses the 90th percentile of the heights, so that a spike in the polygon does not shrink the text.
  void measure_outline(const Points& outline) {
    for (const cv::Point2d& point : outline) {
      left = std::min(left, point.x);
      right = std::max(right, point.x);
    }
    std::vector<double> heights_above, heights_below;
    for (int probe = 0; probe < height_probe_count; ++probe) {
      const double x = left + (right - left) * (probe + 0.5) / height_probe_count;
      std::vector<double> crossings;
      for (size_t i = 0; i < outline.size(); ++i) {
        const cv::Point2d &a = outline[i], &b = outline[(i + 1) % outline.size()];
        if ((a.x <= x) != (b.x <= x))
          crossings.push_back(a.y + (b.y - a.y) * (x - a.x) / (b.x - a.x) - interpolate_y(baseline, x));
      }
      if (crossings.empty()) continue;
      heights_above.push_back(-std::ranges::min(crossings));
      heights_below.push_back(std::ranges::max(crossings));
    }
    above = compute_quantile(heights_above, 0.9);
    below = compute_quantile(heights_below, 0.9);
  }
};

/// Returns the major axis of `polygon`, or a horizontal segment if it is as short as a word.
Points compute_major_axis(const Points& polygon) {
  const cv::RotatedRect box = cv::minAreaRect(std::vector<cv::Point2f>(polygon.begin(), polygon.end()));
  std::array<cv::Point2f, 4> corners;
  box.points(corners.data());
  cv::Point2d side = corners[1] - corners[0], other = corners[2] - corners[1];
  if (std::abs(side.x) < std::abs(other.x)) std::swap(side, other);
  const cv::Point2d centre = box.center,
                    step = cv::norm(side) > 3 * cv::norm(other) ? side / (side.x > 0 ? 4 : -4) : cv::Point2d(0.5, 0);
  return {centre - step, centre + step};
}

Strip make_strip(const Points& baseline, const Points& polygon, double spacing) {
  const bool has_polygon = polygon.size() >= 3;
  const bool has_baseline = baseline.size() >= 2 && cv::norm(baseline.back() - baseline.front()) >= 1;
  if (!has_baseline && !has_polygon) throw Error("it has neither a baseline nor an outline");
  if (!has_baseline) return {compute_major_axis(polygon), polygon};
  Strip strip(baseline, polygon);
  // A leftward baseline means upside-down text only if most of the outline lies below it; otherwise it is reversed.
  if (strip.frame.along.x < -0.5 && strip.above <= strip.below)
    strip = Strip({baseline.rbegin(), baseline.rend()}, polygon);
  if (!has_polygon) {
    strip.above = 0.7 * spacing;
    strip.below = 0.3 * spacing;
  }
  return strip;
}

/// An axis-aligned box overestimates the height of slanted text. Returns the rectangle along `text_frame` that has this
/// bounding box, or `polygon` if it is not such a box.
Points fit_slanted_rectangle(const Points& polygon, const Frame& text_frame) {
  constexpr double min_sine = 0.03, min_height_fraction = 0.015;
  const double cosine = std::abs(text_frame.along.x), sine = std::abs(text_frame.along.y);
  if (polygon.size() != 4 || std::min(sine, cosine) < min_sine) return polygon;
  for (size_t i = 0; i < 4; ++i) {
    if (const cv::Point2d side = polygon[(i + 1) % 4] - polygon[i]; side.x != 0 && side.y != 0) return polygon;
  }
  const double box_width = std::abs(polygon[2].x - polygon[0].x), box_height = std::abs(polygon[2].y - polygon[0].y);
  const double determinant = cosine * cosine - sine * sine;
  const double width = (box_width * cosine - box_height * sine) / determinant;
  const double height = (box_height * cosine - box_width * sine) / determinant;
  if (!(width > height && height > min_height_fraction * width)) return polygon;
  const Frame centred{(polygon[0] + polygon[2]) / 2, text_frame.along};
  return {centred.to_page(-width / 2, -height / 2), centred.to_page(width / 2, -height / 2),
          centred.to_page(width / 2, height / 2), centred.to_page(-width / 2, height / 2)};
}

}  // namespace

Path to_path(const Points& points) {
  Path path;
  for (const cv::Point2d& point : points) path.push_back({point.x, point.y});
  return path;
}

Points to_points(const Path& path) {
  Points points;
  for (const Point& point : path) points.emplace_back(point.x, point.y);
  return points;
}

void check_line_count(size_t line_count) {
  constexpr size_t max_line_count = 20'000;
  if (line_count > max_line_count)
    throw Error("the page has more lines than the limit of " + std::to_string(max_line_count), MIDAD_LIMIT_EXCEEDED);
}

Line measure_line(const Points& baseline, const Points& polygon, double spacing, double rotation) {
  const double angle = rotation * std::numbers::pi / 180;
  const Frame text_frame{{}, {std::cos(angle), -std::sin(angle)}};
  const Points outline = baseline.size() < 2 ? fit_slanted_rectangle(polygon, text_frame) : polygon;
  Strip strip = make_strip(text_frame.to_local(baseline), text_frame.to_local(outline), spacing);
  // Extends the baseline to the ends of the outline.
  if (strip.left < strip.baseline.front().x)
    strip.baseline.insert(strip.baseline.begin(), {strip.left, strip.baseline.front().y});
  if (strip.right > strip.baseline.back().x) strip.baseline.emplace_back(strip.right, strip.baseline.back().y);
  for (cv::Point2d& point : strip.baseline) {
    point = strip.frame.to_page(point.x, point.y);
    point = text_frame.to_page(point.x, point.y);
  }
  Line line;
  line.baseline = to_path(strip.baseline);
  line.above = strip.above;
  line.below = strip.below;
  return line;
}

Image crop_line(const cv::Mat& page, const Line& line) {
  Strip strip(to_points(line.baseline), {});
  strip.above = line.above;
  strip.below = line.below;
  const double length = strip.right - strip.left, thickness = strip.above + strip.below;
  if (!(length >= 2 && thickness >= 2)) throw Error("its outline encloses nothing");
  const double area_limit = 4.0 * page.cols * page.rows;
  if (std::max(length, thickness) > max_strip_length || length * thickness > area_limit)
    throw Error("its outline is far larger than the image", MIDAD_LIMIT_EXCEEDED);

  cv::Mat2f map(cvRound(thickness), cvRound(length));
  const cv::Point2d normal = strip.frame.get_normal();
  std::vector<cv::Point2f> tops(static_cast<size_t>(map.cols));
  for (size_t x = 0; x < tops.size(); ++x) {
    const double along = strip.left + static_cast<double>(x);
    tops[x] = strip.frame.to_page(along, interpolate_y(strip.baseline, along) - strip.above);
  }
  const cv::Rect2d bounds(0, 0, page.cols, page.rows);
  if (std::ranges::none_of(tops,
                           [&](const cv::Point2d& top) { return bounds.contains(top + normal * thickness / 2); })) {
    throw OutOfBoundsError();
  }
  for (int y = 0; y < map.rows; ++y) {
    const cv::Point2f offset = normal * y;
    std::ranges::transform(tops, map.ptr<cv::Point2f>(y), [&](const cv::Point2f& top) { return top + offset; });
  }
  cv::Mat pixels;
  // cv::remap is limited to 32,767 pixels a side, so it receives only the line's bounding box.
  const cv::Rect source_bounds = (cv::boundingRect(tops) | (cv::boundingRect(tops) + cv::Point(normal * thickness))) +
                                 cv::Size(4, 4) - cv::Point(2, 2);
  const cv::Rect clipped_bounds = source_bounds & cv::Rect({}, page.size());
  map -= cv::Scalar(clipped_bounds.x, clipped_bounds.y);
  cv::remap(page(clipped_bounds), pixels, map, cv::noArray(), cv::INTER_LINEAR, cv::BORDER_REPLICATE);
  const cv::Point2d corner = strip.frame.to_page(strip.left, -strip.above), along = strip.frame.along;
  return from_mat<Image>(pixels, {{along.x, normal.x, corner.x, along.y, normal.y, corner.y}});
}

Path compute_outline(const Line& line) {
  const Strip strip(to_points(line.baseline), {});
  Points outline;
  for (const cv::Point2d& point : strip.baseline) outline.push_back(strip.frame.to_page(point.x, point.y - line.above));
  for (auto point = strip.baseline.rbegin(); point != strip.baseline.rend(); ++point)
    outline.push_back(strip.frame.to_page(point->x, point->y + line.below));
  return to_path(outline);
}

Line transform_line(Line line, const Affine& map) {
  const auto get_chord_length = [&] {
    if (line.baseline.empty()) return 0.0;
    return std::hypot(line.baseline.back().x - line.baseline.front().x,
                      line.baseline.back().y - line.baseline.front().y);
  };
  const double length = get_chord_length(), area_scale = std::abs(map.m[0] * map.m[4] - map.m[1] * map.m[3]);
  std::ranges::transform(line.baseline, line.baseline.begin(), map);
  const double new_length = get_chord_length();
  const double scale = new_length > 0 ? area_scale * length / new_length : std::sqrt(area_scale);
  line.above *= scale;
  line.below *= scale;
  return line;
}

double compute_quantile(std::vector<double> values, double fraction) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[static_cast<size_t>(std::lround(fraction * static_cast<double>(values.size() - 1)))];
}

}  // namespace midad
