// Scene text: words on signs and posters.
#include "synth/compositing.hpp"
#include "synth/noise.hpp"

namespace midad::synth {
namespace {

/// Applies a perspective transform and a loose crop, which may include parts of adjacent words.
cv::Mat1b apply_perspective_crop(const cv::Mat1b& word, const WriterStyle& style, Random& random) {
  const int margin = cvRound(style.size);
  const auto sample_gap = [&](double min_value, double max_value) {
    return cvRound(style.size * random.uniform(min_value, max_value));
  };
  cv::Mat1b sign = cv::Mat1b::zeros(word.size() + cv::Size(2 * margin, 2 * margin)), warped;
  composite_max(word, {margin, margin}, sign);
  for (const int side : {-1, 1}) {
    if (random.chance(0.15))
      composite_max(word, cv::Point{margin + sample_gap(-1, 1), margin + side * (word.rows + sample_gap(0.1, 0.4))},
                    sign);
    if (random.chance(0.1)) composite_max(word, {margin + side * (word.cols + sample_gap(0.2, 0.45)), margin}, sign);
  }
  const cv::Rect2f box(cv::Rect({margin, margin}, word.size()));
  const std::vector<cv::Point2f> corners{box.tl(), {box.br().x, box.y}, box.br(), {box.x, box.br().y}};
  std::vector<cv::Point2f> displaced_corners = corners;
  const double skew = word.rows * (random.chance(0.35) ? 0.17 : 0.025), offset_y = random.bell(1.3 * skew),
               offset_x = random.bell(0.6 * skew);
  for (size_t i = 0; i < displaced_corners.size(); ++i)
    displaced_corners[i] += cv::Point2f(cv::Point2d{(i < 2 ? offset_x : -offset_x) + random.bell(0.2 * skew),
                                                    (i % 3 == 0 ? offset_y : -offset_y) + random.bell(0.4 * skew)});
  const double max_padding = random.chance(0.3) ? 0.5 : 0.22;
  const cv::Rect bounds = cv::boundingRect(displaced_corners);
  const cv::Point corner = bounds.tl() - cv::Point{sample_gap(-0.03, max_padding), sample_gap(-0.03, max_padding)};
  const cv::Point size =
      bounds.br() + cv::Point{sample_gap(-0.03, max_padding), sample_gap(-0.03, max_padding)} - corner;
  for (cv::Point2f& point : displaced_corners) point -= cv::Point2f(corner);
  cv::warpPerspective(sign, warped, cv::getPerspectiveTransform(corners, displaced_corners),
                      {std::max(size.x, 4), std::max(size.y, 4)});
  return warped;
}

cv::Mat1f make_background(cv::Size size, double level, double contrast, Random& random) {
  cv::Mat1f levels(size, static_cast<float>(level));
  const auto sample_point = [&] {
    return cv::Point2d{random.uniform(-0.2, 1.2) * size.width, random.uniform(-0.2, 1.2) * size.height};
  };
  for (size_t shape_count = random.chance(0.3) ? 1 + random.below(5) : 0; shape_count > 0; --shape_count) {
    const std::vector<cv::Point> points{sample_point(), sample_point(), sample_point()};
    const double shade = level + contrast * random.uniform(-0.6, 0.45);
    random.chance(0.5) ? cv::fillConvexPoly(levels, points, shade)
                       : cv::line(levels, points[0], points[1], shade, 1 + static_cast<int>(random.below(4)));
  }
  for (const double edge : {0.0, 1.0}) {
    // The sign's border.
    const double y = (edge + random.bell(0.04)) * size.height;
    if (random.chance(0.12))
      cv::line(levels, cv::Point2d(0, y), cv::Point2d(size.width, y + random.bell(2)),
               level + contrast * random.uniform(-0.5, 1), 1 + static_cast<int>(random.below(6)));
  }
  for (const double wavelength : {3.0, 10.0, 40.0}) {
    if (random.chance(0.4))
      cv::scaleAdd(make_value_noise(size, wavelength * random.uniform(0.6, 1.6), random),
                   contrast * random.uniform(0, 0.35), levels, levels);
  }
  return levels;
}

void blend_color(cv::Mat1f& levels, const cv::Mat1b& coverage, const cv::Mat1f& colour) {
  cv::Mat1f alpha;
  coverage.convertTo(alpha, CV_32F, 1 / 255.0);
  levels += alpha.mul(colour - levels);
}

}  // namespace

cv::Mat1b render_in_scene(const RenderedLine& ink, const WriterStyle& style, Random& random) {
  const cv::Mat1b letters = apply_perspective_crop(ink.coverage, style, random);
  const cv::Size size = letters.size();
  const double strength = random.uniform(45, 230), dark = random.uniform(0, 255 - strength);
  const bool is_ink_light = random.chance(0.45);
  const double background_level = is_ink_light ? dark : dark + strength, contrast = is_ink_light ? strength : -strength;
  cv::Mat1f levels = make_background(size, background_level, contrast, random);
  const auto make_uniform_color = [&](double alpha) {
    return cv::Mat1f(size, static_cast<float>(background_level + alpha * contrast));
  };

  cv::Mat1b effect_mask = cv::Mat1b::zeros(size);
  bool is_hollow = false;
  if (const double effect = random.uniform(); effect < 0.15) {
    const int width = 3 + 2 * static_cast<int>(random.below(2));
    cv::dilate(letters, effect_mask, cv::getStructuringElement(cv::MORPH_ELLIPSE, {width, width}));
    is_hollow = effect < 0.04;
  } else if (effect < 0.28) {
    composite_max(letters, cv::Point2d{random.bell(2), random.bell(2)}, effect_mask);
  }
  blend_color(levels, effect_mask, make_uniform_color(is_hollow ? 1 : random.uniform(-0.8, 0.5)));
  const double texture_strength = random.chance(0.3) ? random.uniform(0, 0.45) : 0;
  blend_color(levels, letters,
              make_uniform_color(is_hollow ? random.uniform(-0.3, 0.3) : 1) +
                  texture_strength * contrast * make_value_noise(size, random.uniform(3, 30), random));

  if (random.chance(0.35)) cv::GaussianBlur(levels, levels, {}, random.uniform(0.5, 1.6));
  const double scale = random.chance(0.45) ? random.uniform(0.27, 0.6) : 0.8;
  cv::resize(levels, levels, {cvCeil(size.width * scale), cvCeil(size.height * scale)}, 0, 0, cv::INTER_AREA);
  if (random.chance(0.15)) {
    // Unsharp masking, which causes halos as in camera images.
    cv::Mat1f blurred;
    cv::GaussianBlur(levels, blurred, {}, 1);
    levels += (levels - blurred) * random.uniform(0.5, 2);
  }
  cv::scaleAdd(make_value_noise(levels.size(), random.uniform(1, 2), random),
               strength * 0.15 * std::pow(random.uniform(), 2), levels, levels);
  cv::Mat1b result;
  levels.convertTo(result, CV_8U);
  return result;
}

}  // namespace midad::synth
