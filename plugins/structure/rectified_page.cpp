#include "structure/rectified_page.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>

namespace midad::structure {
namespace {

constexpr double min_line_height = 22, max_pixel_count = 25e6, max_side = 20'000;

/// By an integer factor, for which cv::resize has a fast path.
cv::Mat1b reduce_image(const cv::Mat1b& image, int factor) {
  if (factor == 1) return image;
  const cv::Size size(image.cols / factor, image.rows / factor);
  cv::Mat1b reduced;
  cv::resize(image(cv::Rect({}, size * factor)), reduced, size, 0, 0, cv::INTER_AREA);
  return reduced;
}

cv::Mat1b compute_darkness(const cv::Mat1b& grey, double line_height) {
  const int step = std::clamp(cvRound(line_height / 4), 1, std::min(grey.cols, grey.rows));
  cv::Mat1b paper;
  cv::resize(grey, paper, grey.size() / step, 0, 0, cv::INTER_NEAREST);
  cv::morphologyEx(paper, paper, cv::MORPH_CLOSE, cv::Mat1b::ones(5, 5));
  cv::resize(paper, paper, grey.size(), 0, 0, cv::INTER_NEAREST);
  cv::subtract(paper, grey, paper);
  return paper;
}

double measure_contrast(const cv::Mat1b& darkness, const std::vector<Line>& lines) {
  constexpr int samples_per_line = 64;
  std::vector<double> samples;
  for (const Line& line : lines) {
    if (!is_horizontal(line.baseline)) continue;
    for (int i = 0; i < samples_per_line; ++i) {
      const double x = std::lerp(line.baseline.front().x, line.baseline.back().x, (i + 0.5) / samples_per_line);
      const cv::Point point(cvFloor(x), cvFloor(interpolate_y(line.baseline, x) - 0.2 * (line.above + line.below)));
      if (cv::Rect({}, darkness.size()).contains(point)) samples.push_back(darkness(point));
    }
  }
  return compute_quantile(std::move(samples), 0.95);
}

}  // namespace

RectifiedPage::RectifiedPage(const Image& image, const std::vector<Line>& scan_lines) {
  const double longer_side = std::max(image.width(), image.height());
  std::vector<double> heights;
  for (const Line& line : scan_lines) {
    if (line.baseline.size() < 2) throw Error("a line has no baseline");
    lines.push_back(transform_line(line, image.to_page().inverse()));
    heights.push_back(lines.back().above + lines.back().below);
  }
  constexpr double lines_per_empty_page = 60;
  line_height = lines.empty() ? longer_side / lines_per_empty_page : std::min(compute_median(heights), longer_side);
  const double reduction = std::max({std::floor(line_height / min_line_height), std::ceil(longer_side / max_side),
                                     std::ceil(std::sqrt(static_cast<double>(image.size()) / max_pixel_count))});
  const int factor = std::max(1, std::min({static_cast<int>(reduction), image.width(), image.height()}));
  line_height /= factor;
  grey = reduce_image(view(image), factor);
  grey_to_scan = image.to_page().after({{1.0 * factor, 0, 0, 0, 1.0 * factor, 0}});
  if (lines.empty() || grey.empty() || std::max(grey.cols, grey.rows) > max_side) return;

  Affine rotation = estimate_text_rotation(lines);
  const cv::Rect2d bounds = compute_bounds(transform_path(make_rectangle(0, 0, grey.cols, grey.rows), rotation));
  if (bounds.area() > 3 * max_pixel_count) return;
  rotation.m[2] = -bounds.x;
  rotation.m[5] = -bounds.y;
  to_scan = grey_to_scan.after(rotation.inverse());
  for (size_t i = 0; i < lines.size(); ++i) lines[i] = transform_line(scan_lines[i], to_scan.inverse());
  darkness = compute_darkness(grey, line_height);
  if (rotation.m[0] < 1) {
    // OpenCV's coordinates are those of pixel centres.
    const Affine warp = Affine{{1, 0, -0.5, 0, 1, -0.5}}.after(rotation).after({{1, 0, 0.5, 0, 1, 0.5}});
    cv::warpAffine(cv::Mat(std::exchange(darkness, {})), darkness, cv::Matx23d(warp.m.data()),
                   {cvRound(bounds.width), cvRound(bounds.height)}, cv::INTER_NEAREST);
  }
  contrast = measure_contrast(darkness, lines);
}

}  // namespace midad::structure
