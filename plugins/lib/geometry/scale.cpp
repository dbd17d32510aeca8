#include "lib/geometry/scale.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/contrast.hpp"
#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

constexpr double max_pixel_count = 25e6, max_side_length = 30000;

}  // namespace

InkMap::InkMap(const Image& page, double line_height) {
  const double width = page.width(), height = page.height();
  const double factor = std::min({normalized_line_height / line_height, std::sqrt(max_pixel_count / (width * height)),
                                  max_side_length / std::max(width, height)});
  const cv::Size size(cvCeil(width * factor), cvCeil(height * factor));
  to_page = page.to_page().after({{width / size.width, 0, 0, 0, height / size.height, 0}});
  const cv::Mat1b grey = resize_image(view(page), size);

  const cv::Mat1b paper = estimate_background(grey);
  const double gain = ink_range / measure_ink_contrast(grey, paper);
  cv::addWeighted(paper, gain, grey, -gain, paper_level, levels);
}

void rotate_counterclockwise(cv::Mat1b& pixels, Affine& to_page, int quarter_turns) {
  for (int i = 0; i < quarter_turns; ++i) {
    to_page = to_page.after({{0, -1, 1.0 * pixels.cols, 1, 0, 0}});
    cv::Mat1b rotated;
    cv::rotate(pixels, rotated, cv::ROTATE_90_COUNTERCLOCKWISE);
    pixels = rotated;
  }
}

double estimate_line_height(const Image& page) {
  constexpr double max_sample_pixels = 1.2e6, line_to_component_ratio = 2.4;
  const double reduction = std::max(1.0, std::sqrt(static_cast<double>(page.size()) / max_sample_pixels));
  const InkMap map(page, normalized_line_height * reduction);
  const Binary ink = from_mat<Binary>((map.levels > InkMap::paper_level + 0.5 * InkMap::ink_range) & 1);
  // The shorter side of a letter or cursive word approximates its height. The median is weighted by the longer side.
  std::vector<int> sides;
  for (const auto& [box, area] : Components(extract_runs(ink)).items) {
    const auto [shorter, longer] = std::minmax({box.width(), box.height()});
    if (shorter >= 3 && longer < 15 * shorter)
      sides.insert(sides.end(), static_cast<size_t>(std::min(longer, 40)), shorter);
  }
  if (sides.empty()) return 0;
  std::ranges::nth_element(sides, sides.begin() + std::ssize(sides) / 2);
  return line_to_component_ratio * sides[sides.size() / 2] * page.width() / map.levels.cols;
}

}  // namespace midad
