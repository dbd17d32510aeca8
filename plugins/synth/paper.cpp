#include "synth/compositing.hpp"
#include "synth/noise.hpp"

namespace midad::synth {
namespace {

void draw_rules(cv::Mat1b& canvas, const cv::Rect& text_bounds, double baseline, const WriterStyle& style,
                Random& random) {
  cv::Mat1b rules = cv::Mat1b::zeros(canvas.size());
  const int thickness = random.chance(0.75) ? 1 : 2;
  const auto draw_rule = [&](cv::Point2d from, cv::Point2d to) {
    cv::line(rules, from, to, 255, thickness, cv::LINE_AA);
  };
  const auto draw_horizontal_rule = [&](double y) { draw_rule({0, y}, {1.0 * canvas.cols, y + random.bell(1.5)}); };
  const auto draw_vertical_rule = [&](double x) { draw_rule({x, 0}, {x + random.bell(1), 1.0 * canvas.rows}); };
  const double kind = random.uniform();
  if (kind < 0.45) {
    draw_horizontal_rule(baseline + style.size * random.uniform(-0.05, 0.4));
  } else if (kind < 0.65) {
    const double pitch = style.size * random.uniform(0.5, 1.6);
    for (int i = 0; i * pitch < canvas.rows; ++i) draw_horizontal_rule(std::fmod(baseline + pitch, pitch) + i * pitch);
    for (int i = 0; kind < 0.55 && i * pitch < canvas.cols; ++i) draw_vertical_rule((i + 0.5) * pitch);
    rules *= 0.6;
  } else {
    if (random.chance(0.6)) draw_horizontal_rule(random.uniform(text_bounds.br().y, canvas.rows));
    if (random.chance(0.3)) draw_horizontal_rule(random.uniform(0, text_bounds.y));
    if (random.chance(0.3)) draw_vertical_rule(random.uniform(0, 0.3 * text_bounds.x));
    if (random.chance(0.3))
      draw_vertical_rule(canvas.cols - 1 - random.uniform(0, 0.3 * (canvas.cols - text_bounds.br().x)));
  }
  if (random.chance(0.3))
    rules.setTo(0, make_value_noise(canvas.size(), random.uniform(2, 8), random) < random.uniform(-0.3, 0.2));
  canvas = cv::max(canvas, rules * random.uniform(0.2, 0.9));
}

}  // namespace

void composite_max(const cv::Mat1b& ink, cv::Point origin, cv::Mat1b& canvas) {
  const cv::Rect clipped = cv::Rect(origin, ink.size()) & cv::Rect({}, canvas.size());
  if (clipped.empty()) return;
  cv::Mat target = canvas(clipped);
  cv::max(target, cv::Mat(ink(clipped - origin)), target);
}

cv::Mat1b simulate_paper(const cv::Mat1b& coverage, double letter_height, const Recipe& recipe, Random& random) {
  const cv::Size size = coverage.size();
  cv::Mat1b result;
  if (random.chance(recipe.binarized)) {
    double max_coverage = 0;
    cv::minMaxLoc(coverage, nullptr, &max_coverage);
    result = coverage <= max_coverage * random.uniform(0.25, 0.5);
    for (int speck_count = random.chance(recipe.paper / 2) ? size.area() / 8000 + 1 : 0; speck_count > 0; --speck_count)
      cv::circle(result, cv::Point2d{random.uniform(0, size.width), random.uniform(0, size.height)},
                 static_cast<int>(random.below(2)), 0, cv::FILLED);
    return result;
  }
  const double degradation = recipe.paper * random.uniform(), paper = 255 - 90 * recipe.paper * random.uniform();
  const double contrast = paper * (1 - 0.65 * recipe.paper * random.uniform());
  cv::Mat1f levels;
  coverage.convertTo(levels, CV_32F, -contrast / 255);
  levels = levels.mul(1 + 0.35 * degradation * make_value_noise(size, letter_height * random.uniform(0.5, 4), random));
  if (random.chance(0.3 * recipe.paper)) {
    // Show-through from the verso.
    cv::Mat1b verso, show_through = cv::Mat1b::zeros(size);
    cv::flip(coverage, verso, 1);
    cv::blur(verso, verso, {3, 3});
    composite_max(verso, {0, cvRound(random.bell(0.5 * letter_height))}, show_through);
    cv::addWeighted(levels, 1, show_through, -contrast / 255 * random.uniform(0.05, 0.22), 0, levels, CV_32F);
  }
  cv::scaleAdd(make_value_noise(size, letter_height * random.uniform(0.7, 5), random), 0.14 * degradation * contrast,
               levels, levels);
  cv::scaleAdd(make_value_noise(size, random.uniform(1.3, 3), random), 0.13 * degradation * contrast, levels, levels);
  levels.convertTo(result, CV_8U, 1, paper);
  return result;
}

cv::Mat1b render_on_paper(const RenderedLine& ink, const WriterStyle& style, const Recipe& recipe, Random& random) {
  const bool has_neighbours = random.chance(recipe.neighbours), is_ruled = random.chance(recipe.rules);
  // A line with neighbours is cropped tightly, which clips some ascenders and descenders.
  const auto sample_margin = [&](double min_value, double max_value) {
    return cvRound(style.size * random.uniform(min_value, max_value));
  };
  const int min_margin = -ink.coverage.rows / 12;
  const int top = has_neighbours ? std::max(sample_margin(-0.12, 0.3), min_margin) : sample_margin(0.03, 0.6);
  const int bottom = has_neighbours ? std::max(sample_margin(-0.12, 0.3), min_margin) : sample_margin(0.03, 0.6);
  const int left = sample_margin(0.03, 0.7), right = sample_margin(0.03, 0.7);
  const cv::Rect text_bounds({left, top}, ink.coverage.size());
  cv::Mat1b canvas = cv::Mat1b::zeros(text_bounds.br().y + bottom, text_bounds.br().x + right);
  composite_max(ink.coverage, text_bounds.tl(), canvas);
  for (const int side : {-1, 1}) {
    if (!has_neighbours || random.chance(0.3)) continue;
    const int y =
        top + side * cvRound(std::max(1.0 * ink.coverage.rows, 1.5 * style.size) * random.uniform(0.88, 1.15));
    const int x = cvRound(random.uniform(0.1, 0.9) * text_bounds.width);
    for (const int shift : {x, x - text_bounds.width}) composite_max(ink.coverage, {shift, y}, canvas);
  }
  if (is_ruled)
    draw_rules(canvas, text_bounds, static_cast<float>(top) + ink.baseline[ink.baseline.size() / 2].y, style, random);
  cv::Mat1b line = simulate_paper(canvas, style.size, recipe, random);
  if (random.chance(0.12)) {
    const double scale = random.uniform(0.5, 0.9);
    cv::resize(line, line, {cvCeil(line.cols * scale), cvCeil(line.rows * scale)}, 0, 0, cv::INTER_AREA);
  }
  return line;
}

}  // namespace midad::synth
