#include "synth/page_canvas.hpp"

#include <opencv2/imgproc.hpp>

#include "lib/geometry/strip.hpp"
#include "synth/compositing.hpp"

namespace midad::synth {
namespace {

Affine make_placement(const TextImage& image, cv::Point2d origin, double angle) {
  const double cosine = std::cos(angle), sine = std::sin(angle);
  return Affine{{cosine, -sine, std::round(origin.x), sine, cosine, std::round(origin.y)}}.after(
      {{1, 0, 0, 0, 1, -std::round(image.baseline[image.baseline.size() / 2].y)}});
}

cv::Rect transform_bounds(cv::Size2d size, const Affine& map) {
  std::vector<cv::Point> corners;
  for (const Point corner : {Point{0, 0}, {size.width, 0}, {0, size.height}, {size.width, size.height}})
    corners.emplace_back(cvRound(map(corner).x), cvRound(map(corner).y));
  return cv::boundingRect(corners);
}

void composite_transformed(const cv::Mat1b& coverage, const Affine& map, cv::Mat1b& layer) {
  const cv::Rect bounds = transform_bounds(coverage.size(), map);
  cv::Mat1b warped = coverage;
  if (map.m[0] != 1) {
    const Affine local_map = Affine{{1, 0, -1.0 * bounds.x, 0, 1, -1.0 * bounds.y}}.after(map);
    cv::warpAffine(coverage, warped = cv::Mat1b(), cv::Matx23d(local_map.m.data()), bounds.size());
  }
  composite_max(warped, bounds.tl(), layer);
}

}  // namespace

PageCanvas::PageCanvas(cv::Size size, const TextSampler& text_sampler, const FontSet& fonts, Random& random)
    : text(size, 0),
      graphics(size, 0),
      dark_areas(size, 0),
      text_sampler_(text_sampler),
      fonts_(fonts),
      random_(random) {}

TextImage PageCanvas::render_text(const WriterStyle& style, const std::u32string& content) {
  TextImage image{render_line(fonts_, style, content, text_sampler_.is_rtl(), random_).value_or({}), content,
                  style.size};
  if (image.coverage.empty() || !text_sampler_.is_rtl()) return image;
  cv::flip(image.coverage, image.coverage, 1);
  for (cv::Point2f& point : image.baseline) point.x = static_cast<float>(image.coverage.cols) - point.x;
  std::ranges::reverse(image.baseline);
  return image;
}

TextImage PageCanvas::render_words(const WriterStyle& style, double width, bool is_justified) {
  double& mean_advance = mean_advances_.try_emplace(style.font, 0.65).first->second;
  const double spacing = style.letter_gap + 0.07 * style.word_gap;
  const auto max_length =
      static_cast<size_t>(std::max(width / (style.size * style.width * (mean_advance + spacing)), 2.0));
  std::u32string content = text_sampler_.sample_line(random_);
  while (content.size() <= max_length) content += U' ' + text_sampler_.sample_line(random_);
  content.resize(std::min(content.rfind(U' ', max_length), max_length));
  TextImage image = render_text(style, content);
  if (image.coverage.empty() || width < 4) return {};
  const double advance = image.get_width() / (style.size * style.width * static_cast<double>(content.size())) - spacing;
  mean_advance = std::lerp(mean_advance, std::max(advance, 0.2), 0.5);
  const double stretch = width / image.get_width();
  if (stretch < 0.55) return {};
  if (stretch < 1 || (is_justified && stretch < 1.35)) {
    cv::resize(image.coverage, image.coverage, {cvRound(width), image.coverage.rows});
    for (cv::Point2f& point : image.baseline) point.x *= static_cast<float>(stretch);
  }
  return image;
}

void PageCanvas::add_line(const TextImage& image, cv::Point2d origin, double angle) {
  if (image.coverage.empty()) return;
  const Affine placement = make_placement(image, origin, angle);
  const cv::Rect bounds = transform_bounds(image.coverage.size(), placement);
  if ((bounds & cv::Rect({}, text.size())) != bounds) return;
  composite_transformed(image.coverage, placement, text);
  Line line;
  for (const cv::Point2f& point : image.baseline)
    line.baseline.push_back({std::clamp<double>(point.x, 0, image.get_width()), point.y});
  line.baseline.front().x = 0;
  line.baseline.back().x = image.get_width();
  const auto [highest, lowest] = std::ranges::minmax(image.baseline, {}, &cv::Point2f::y);
  line.above = std::max(highest.y + 0.1 * image.size, 1.1 * image.size);
  line.below = std::max(image.coverage.rows - double{lowest.y} + 0.05 * image.size, 0.4 * image.size);
  lines_.emplace_back(transform_line(line, placement), image.text);
}

void PageCanvas::add_unlabelled_text(const TextImage& image, cv::Point2d origin, double angle, double opacity) {
  if (!image.coverage.empty())
    composite_transformed(image.coverage * opacity, make_placement(image, origin, angle), graphics);
}

void PageCanvas::move_text_to_verso() {
  cv::Mat1b verso;
  cv::flip(text, verso, 1);
  cv::GaussianBlur(verso, verso, {}, random_.uniform(0.5, 1.8));
  graphics = verso * random_.uniform(0.06, 0.25);
  text.setTo(0);
  dark_areas.setTo(0);
  lines_.clear();
}

RenderedPage PageCanvas::finish() && {
  cv::Mat1b coverage = cv::max(text, graphics);
  cv::subtract(dark_areas, text.mul(dark_areas, 1 / 255.0), coverage, dark_areas);
  if (text_sampler_.is_rtl()) {
    cv::flip(coverage, coverage, 1);
    for (auto& [line, content] : lines_) {
      line = transform_line(line, {{-1, 0, 1.0 * coverage.cols, 0, 1, 0}});
      std::ranges::reverse(line.baseline);
    }
  }
  return {coverage, std::move(lines_)};
}

}  // namespace midad::synth
