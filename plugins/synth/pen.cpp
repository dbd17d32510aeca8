// Simulates handwriting: skeletonises glyphs, varies their dots, and renders them with a pen of varying pressure.
#include <midad/opencv.hpp>

#include "lib/geometry/ink.hpp"
#include "lib/thinning/thinning.hpp"
#include "synth/line_renderer.hpp"
#include "synth/noise.hpp"

namespace midad::synth {
namespace {

struct Dot {
  cv::Point2d centre;
  double size;
};

/// Removes the small round components from `image`, and returns them.
std::vector<Dot> extract_dots(Binary& image, const WriterStyle& style) {
  const Runs runs = extract_runs(image);
  const Components components(runs);
  const auto is_dot = [&](const Components::Component& component) {
    const auto [short_side, long_side] = std::minmax({component.box.width(), component.box.height()});
    return long_side < 0.34 * style.size && 2 * short_side >= long_side &&
           component.area > 0.52 * short_side * long_side;
  };
  for (size_t i = 0; i < runs.size(); ++i) {
    if (is_dot(components.items[components.run_labels[i]]))
      std::fill_n(image.row(runs[i].y) + runs[i].begin, runs[i].length(), 0);
  }
  std::vector<Dot> dots;
  for (const auto& component : components.items) {
    const Box& box = component.box;
    if (is_dot(component) && component.area > 2)
      dots.push_back(
          {cv::Point2d(box.left + box.right, box.top + box.bottom) / 2, 1.0 * std::max(box.width(), box.height())});
  }
  return dots;
}

/// Removes the last dot and its neighbours from `dots`, and returns their centres sorted by x.
std::vector<cv::Point2d> extract_dot_group(std::vector<Dot>& dots) {
  std::vector<Dot> group{dots.back()};
  dots.pop_back();
  for (size_t i = 0; i < group.size(); ++i) {
    const auto first_neighbour = std::partition(dots.begin(), dots.end(), [&](const Dot& dot) {
      return cv::norm(dot.centre - group[i].centre) > 1.6 * group[i].size;
    });
    group.insert(group.end(), first_neighbour, dots.end());
    dots.erase(first_neighbour, dots.end());
  }
  std::vector<cv::Point2d> centres(group.size());
  std::ranges::transform(group, centres.begin(), &Dot::centre);
  std::ranges::sort(centres, {}, &cv::Point2d::x);
  return centres;
}

void draw_dots(std::vector<Dot> dots, const WriterStyle& style, Random& random, cv::Mat& skeleton) {
  // Dots are often fainter than strokes.
  const double intensity = random.chance(0.7) ? 255 : random.uniform(130, 255);
  const auto sample_jitter = [&](double deviation) {
    return cv::Point2d{random.bell(deviation), random.bell(0.6 * deviation)} * style.size * style.wobble;
  };
  const auto draw_stroke = [&](cv::Point2d from, cv::Point2d to) {
    cv::line(skeleton, from, to, intensity * random.uniform(0.7, 1));
  };
  const double dot_length = (0.025 + 0.13 * std::pow(random.uniform(), 2)) * style.size,
               dot_angle = random.uniform(0, std::numbers::pi);
  const double group_jitter = random.uniform(0.04, 0.12);
  while (!dots.empty()) {
    std::vector<cv::Point2d> group = extract_dot_group(dots);
    const cv::Point2d centroid = std::accumulate(group.begin(), group.end(), cv::Point2d()) /
                                 static_cast<double>(group.size()),
                      shift = sample_jitter(group_jitter);
    const bool is_horizontal = group.back().x - group.front().x > std::abs(group.back().y - group.front().y);
    const bool is_single_stroke = is_horizontal && ((group.size() == 2 && style.merges_two_dots) ||
                                                    (group.size() == 3 && style.merges_three_dots));
    const double spread =
        std::max(is_single_stroke ? random.uniform(0.9, 2.5) : random.uniform(0.55, 1.3), 8 * style.pen);
    if (random.chance(0.015 * style.wobble)) continue;  // Omitted by the writer.
    const double rotation_angle = style.wobble * random.bell(random.chance(0.2) ? 0.9 : 0.2);
    const cv::Matx22d transform = cv::Matx22d(std::cos(rotation_angle), -std::sin(rotation_angle),
                                              std::sin(rotation_angle), std::cos(rotation_angle)) *
                                  spread;
    for (cv::Point2d& dot : group) dot = centroid + shift + transform * (dot - centroid) + sample_jitter(0.018);
    for (size_t i = 0; i < group.size(); ++i) {
      const double angle = dot_angle + random.bell(0.4);
      const cv::Point2d half_extent =
          cv::Point2d(std::cos(angle), std::sin(angle)) * dot_length * random.uniform(0.25, 0.7);
      is_single_stroke ? draw_stroke(group[i], group[std::min(i + 1, group.size() - 1)])
                       : draw_stroke(group[i] - half_extent, group[i] + half_extent);
    }
  }
}

/// Returns the kernel of a round nib, or of a broad nib at an angle.
cv::Mat1f make_nib_kernel(double width, Random& random) {
  const double elongation = random.chance(0.25) ? random.uniform(1.2, 1.9) : 1, angle = random.uniform(-1.3, -0.3);
  const int radius = cvCeil(width * elongation / 2 + 0.5);
  cv::Mat1f kernel(2 * radius + 1, 2 * radius + 1);
  for (int y = -radius; y <= radius; ++y) {
    for (int x = -radius; x <= radius; ++x) {
      const double distance = std::hypot((x * std::cos(angle) + y * std::sin(angle)) / elongation,
                                         (y * std::cos(angle) - x * std::sin(angle)) * elongation);
      kernel(y + radius, x + radius) = static_cast<float>(std::clamp(width / 2 + 0.6 - distance, 0.0, 1.0));
    }
  }
  return kernel;
}

}  // namespace

cv::Mat1b render_pen_strokes(const cv::Mat1b& coverage, const WriterStyle& style, Random& random) {
  auto shape = from_mat<Binary>((coverage > 70) & 1);
  const std::vector<Dot> dots = extract_dots(shape, style);
  const Binary skeleton = thin_image(shape);
  cv::Mat1b strokes = view(skeleton) * 255;
  draw_dots(dots, style, random, strokes);

  const cv::Mat1f kernel = make_nib_kernel(std::max(style.pen * style.size, 1.0), random);
  const Noise pressure(random);
  const double pressure_variation = random.uniform(0.1, 0.6);
  cv::Mat1b padded = cv::Mat1b::zeros(coverage.size() + kernel.size()), result;
  for (const Pixel pixel : expand_runs(extract_runs(from_mat<Binary>(cv::min(strokes, 1))))) {
    const double level =
        strokes(pixel.y, pixel.x) * (1 - pressure_variation * std::max(0.0, pressure(pixel.x / 9.0, pixel.y / 9.0)));
    for (int y = 0; y < kernel.rows; ++y) {
      uint8_t* const row = padded[pixel.y + y] + pixel.x;
      for (int x = 0; x < kernel.cols; ++x) row[x] = std::max(row[x], static_cast<uint8_t>(level * kernel(y, x)));
    }
  }
  cv::GaussianBlur(padded(cv::Rect({kernel.cols / 2, kernel.rows / 2}, coverage.size())), result, {3, 3},
                   random.uniform(0.5, 0.9));
  return result;
}

}  // namespace midad::synth
