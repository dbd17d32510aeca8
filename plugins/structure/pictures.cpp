#include "structure/pictures.hpp"

#include <opencv2/imgproc.hpp>

namespace midad::structure {

std::vector<Path> find_pictures(const RectifiedPage& page, const std::vector<Line>& scan_lines) {
  constexpr int samples_per_line = 4, min_side = 4 * samples_per_line;
  constexpr double max_brightness = 0.78, min_fill = 0.5, max_text_fraction = 0.15;
  const int step = page.to_pixels(1.0 / samples_per_line);
  const cv::Size size = page.grey.size() / step;
  if (std::min(size.width, size.height) <= min_side) return {};
  cv::Mat1b samples;
  cv::resize(page.grey(cv::Rect({}, size * step)), samples, size, 0, 0, cv::INTER_LINEAR);
  const Affine to_scan = page.grey_to_scan.after({{1.0 * step, 0, 0, 0, 1.0 * step, 0}});

  cv::Mat1b text_mask(size, 0);
  for (const Line& line : scan_lines) {
    std::vector<cv::Point> outline;
    for (const Point& point : transform_path(compute_outline(line), to_scan.inverse()))
      outline.emplace_back(cvRound(point.x), cvRound(point.y));
    cv::fillPoly(text_mask, std::vector<std::vector<cv::Point>>{outline}, 255);
  }
  std::vector<uint8_t> levels(samples.begin(), samples.end());
  const auto paper_level = levels.begin() + std::ssize(levels) * 4 / 5;
  std::ranges::nth_element(levels, paper_level);
  cv::Mat1b mask = (samples < max_brightness * *paper_level) & ~text_mask;
  cv::morphologyEx(mask, mask, cv::MORPH_CLOSE, cv::Mat1b::ones(3, 3));
  cv::morphologyEx(mask, mask, cv::MORPH_OPEN, cv::Mat1b::ones(samples_per_line + 1, samples_per_line + 1));
  cv::morphologyEx(mask, mask, cv::MORPH_CLOSE, cv::Mat1b::ones(samples_per_line + 1, samples_per_line + 1));

  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(mask, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
  std::vector<Path> pictures;
  for (const auto& contour : contours) {
    const cv::Rect bounds = cv::boundingRect(contour);
    // A dark area at the edge is the scanner's background or a shadow.
    const bool touches_edge =
        bounds.x == 0 || bounds.y == 0 || bounds.br().x == size.width || bounds.br().y == size.height;
    if (touches_edge || std::min(bounds.width, bounds.height) < min_side ||
        cv::contourArea(contour) < min_fill * bounds.area() ||
        cv::countNonZero(text_mask(bounds)) > max_text_fraction * bounds.area())
      continue;
    pictures.push_back(transform_path(make_rectangle(bounds.x, bounds.y, bounds.br().x, bounds.br().y), to_scan));
  }
  return pictures;
}

}  // namespace midad::structure
