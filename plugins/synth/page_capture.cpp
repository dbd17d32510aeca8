#include "synth/page_capture.hpp"

#include "lib/geometry/strip.hpp"
#include "synth/noise.hpp"
#include "synth/page_graphics.hpp"

namespace midad::synth {
namespace {

void apply_perspective(RenderedPage& page, double unit, double max_offset, Random& random) {
  const cv::Size2f size = page.pixels.size();
  const std::vector<cv::Point2f> corners{{0, 0}, {size.width, 0}, {size.width, size.height}, {0, size.height}};
  std::vector<cv::Point2f> displaced_corners = corners;
  const auto margin = static_cast<float>(max_offset + unit * random.uniform(0.3, 4));
  for (cv::Point2f& corner : displaced_corners)
    corner += cv::Point2f(cv::Point2d{margin + random.uniform(-max_offset, max_offset),
                                      margin + random.uniform(-max_offset, max_offset)});
  const cv::Mat homography = cv::getPerspectiveTransform(corners, displaced_corners);
  cv::Mat1b photograph(size + cv::Size2f(2 * margin, 2 * margin), cv::saturate_cast<uint8_t>(random.uniform(0, 280)));
  if (random.chance(0.4)) draw_picture(photograph, unit, random);
  cv::warpPerspective(page.pixels, photograph, homography, photograph.size(), cv::INTER_LINEAR, cv::BORDER_TRANSPARENT);
  page.pixels = photograph;
  for (auto& [line, text] : page.lines) {
    Points points = to_points(line.baseline);
    const double length = cv::norm(points.back() - points.front());
    cv::perspectiveTransform(points, points, homography);
    const double scale = cv::norm(points.back() - points.front()) / length;
    line.baseline = to_path(points);
    line.above *= scale;
    line.below *= scale;
  }
}

void apply_lighting(cv::Mat1b& pixels, Random& random) {
  const cv::Size coarse_size = pixels.size() / 8;
  const cv::Mat1f noise = make_value_noise(coarse_size, coarse_size.width * random.uniform(0.3, 1), random);
  const double depth = random.uniform(0.05, 0.3), sharpness = random.chance(0.3) ? 10 : 1;
  cv::Mat1f gain = 1 - depth - depth * cv::min(cv::max(noise * sharpness, -1), 1);
  if (random.chance(0.3)) {
    const double gutter_x = random.uniform(0, gain.cols), gutter_width = random.uniform(1, 6);
    for (int x = 0; x < gain.cols; ++x) gain.col(x) *= 1 - 0.7 * std::exp(-std::pow((x - gutter_x) / gutter_width, 2));
  }
  cv::resize(gain, gain, pixels.size());
  cv::multiply(pixels, gain, pixels, 1, CV_8U);
}

}  // namespace

void simulate_capture(RenderedPage& page, double unit, Random& random) {
  if (random.chance(0.45))
    apply_perspective(page, unit, page.pixels.cols * (random.chance(0.5) ? 0.07 : 0.005), random);
  if (random.chance(0.45)) apply_lighting(page.pixels, random);
  if (random.chance(0.3)) cv::GaussianBlur(page.pixels, page.pixels, {}, unit * random.uniform(0.03, 0.07));
}

}  // namespace midad::synth
