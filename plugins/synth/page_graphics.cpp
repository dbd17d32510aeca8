#include "synth/page_graphics.hpp"

#include "synth/noise.hpp"

namespace midad::synth {
namespace {

/// OpenCV's drawing functions take fixed-point coordinates.
constexpr int fraction_bits = 3, fixed_one = 1 << fraction_bits;

void draw_segment(cv::Mat1b& layer, cv::Point2d from, cv::Point2d to, double level, int thickness) {
  cv::line(layer, from * fixed_one, to * fixed_one, level, thickness, cv::LINE_AA, fraction_bits);
}

void draw_disc(cv::Mat1b& layer, cv::Point2d center, double radius, double level, int thickness = cv::FILLED) {
  cv::circle(layer, center * fixed_one, cvRound(radius * fixed_one), level, thickness, cv::LINE_AA, fraction_bits);
}

cv::Point2d sample_point(const cv::Mat& image, Random& random) {
  return {random.uniform(0, image.cols), random.uniform(0, image.rows)};
}

double sample_log_uniform(double low, double high, Random& random) {
  return low * std::pow(high / low, random.uniform());
}

void draw_texture(cv::Mat1b& area, double unit, Random& random) {
  cv::Mat1f field(area.size(), static_cast<float>(random.uniform(30, 200)));
  for (int octave = 0; octave < 3; ++octave) {
    const double wavelength = sample_log_uniform(1.5, 8 * unit, random);
    const cv::Mat1f noise = make_value_noise(area.size(), wavelength, random);
    const double gain = random.uniform(10, 110), sharpness = random.chance(0.4) ? 8 : 1;
    field += gain * cv::min(cv::max(noise * sharpness, -1), 1);
  }
  field.convertTo(area, CV_8U);
}

/// Strokes of similar length and direction, like grass, hatching or foliage.
void draw_stroke_cluster(cv::Mat1b& area, double unit, Random& random) {
  const double length = sample_log_uniform(0.3 * unit, 6 * unit, random), direction = random.uniform(0, 3.2);
  const double deviation = sample_log_uniform(0.02, 1.5, random), curvature = sample_log_uniform(0.01, 0.5, random);
  const double level = random.chance(0.8) ? random.uniform(150, 255) : 0, top = random.uniform(-0.5, 0.6) * area.rows;
  const double density = sample_log_uniform(0.03, 0.6, random) / (unit * length);
  const int thickness = 1 + static_cast<int>(random.below(3));
  for (int i = std::min(cvCeil(density * static_cast<double>(area.total())), 500); i > 0; --i) {
    cv::Point2d point{random.uniform(0, area.cols), random.uniform(top, area.rows)};
    double angle = direction + random.bell(deviation);
    const double step = length * random.uniform(0.1, 0.4);
    for (int segment = 0; segment < 4; ++segment) {
      const cv::Point2d start = std::exchange(point, point + step * cv::Point2d(std::cos(angle), std::sin(angle)));
      draw_segment(area, start, point, level, thickness);
      angle += random.bell(curvature);
    }
  }
}

void draw_shapes(cv::Mat1b& area, double unit, Random& random) {
  const double radius = sample_log_uniform(0.2 * unit, 5 * unit, random);
  const int thickness = random.chance(0.5) ? cv::FILLED : 1 + static_cast<int>(random.below(3));
  for (int i = cvCeil(random.uniform(0, 30) * std::sqrt(unit / radius)); i > 0; --i) {
    const cv::Point2d center = sample_point(area, random);
    const cv::Point2d axes = radius * cv::Point2d{random.uniform(0.3, 1.5), random.uniform(0.3, 1.5)};
    const double level = thickness == cv::FILLED ? random.uniform(0, 255) : 230;
    if (random.chance(0.3)) {
      cv::rectangle(area, center - axes, center + axes, level, thickness);
    } else {
      cv::ellipse(area, center, cv::Size(cv::Point(axes)), random.uniform(0, 180), 0, 360, level, thickness,
                  cv::LINE_AA);
    }
  }
}

}  // namespace

void draw_rule(cv::Mat1b& layer, cv::Point2d from, cv::Point2d to, RuleStyle style, double unit, double level,
               Random random) {
  const double length = cv::norm(to - from);
  if (length < 1) return;
  const cv::Point2d along = (to - from) / length, normal{-along.y, along.x};
  const int thickness = random.chance(0.75) ? 1 : 2 + static_cast<int>(random.below(2));
  if (style == RuleStyle::solid) return draw_segment(layer, from, to, level, thickness);
  const double period =
      unit * (style == RuleStyle::dotted ? sample_log_uniform(0.22, 0.9, random) : random.uniform(0.5, 0.9));
  const double dot_radius = unit * random.uniform(0.035, 0.08), duty_cycle = random.uniform(0.5, 0.95);
  for (int i = 0; (i + 0.5) * period < length; ++i) {
    const cv::Point2d start = from + i * period * along, end = start + duty_cycle * period * along;
    if (style == RuleStyle::dotted) {
      draw_disc(layer, start, dot_radius, level);
    } else if (style == RuleStyle::asterisks) {
      for (const double angle : {0.5, 1.57, 2.6}) {
        const cv::Point2d arm = 0.4 * period * cv::Point2d(std::cos(angle), std::sin(angle));
        draw_segment(layer, start - arm, start + arm, level, 1);
      }
    } else {
      draw_segment(layer, start, end, level, 1);
      if (style == RuleStyle::doubled)
        draw_segment(layer, start + 0.25 * unit * normal, end + 0.25 * unit * normal, level, 1);
    }
  }
}

void draw_paper_ruling(cv::Mat1b& layer, double first_y, double pitch, double unit, Random& random) {
  const RuleStyle style = random.pick(
      std::array{RuleStyle::solid, RuleStyle::solid, RuleStyle::dotted, RuleStyle::dotted, RuleStyle::dashed});
  const bool is_squared = random.chance(0.35);
  const double level = random.uniform(40, style == RuleStyle::dotted ? 255 : 170);
  const double step =
      pitch / (random.chance(is_squared ? 0.3 : 0.75) ? 1.0 : 2.0 + static_cast<double>(random.below(2)));
  const Random rule_random(random.bits());
  cv::Mat1b rules(layer.size(), 0);
  for (int i = 0; i * step < layer.rows; ++i) {
    const double y = std::fmod(first_y, step) + i * step;
    draw_rule(rules, {0, y}, {1.0 * layer.cols, y}, style, unit, level, rule_random);
  }
  for (int i = 1; is_squared && i * step < layer.cols; ++i)
    draw_rule(rules, {i * step, 0}, {i * step, 1.0 * layer.rows}, style, unit, level, rule_random);
  layer = cv::max(layer, rules);
}

void draw_picture(cv::Mat1b area, double unit, Random& random) {
  if (area.empty()) return;
  const bool has_texture = random.chance(0.55);
  if (has_texture) draw_texture(area, unit, random);
  if (!has_texture && random.chance(0.5)) area.setTo(random.uniform(30, 160));
  for (size_t i = random.below(4) + !has_texture; i > 0; --i)
    random.chance(0.6) ? draw_stroke_cluster(area, unit, random) : draw_shapes(area, unit, random);
}

void draw_barcode(cv::Mat1b area, Random& random) {
  if (area.empty()) return;
  const bool is_matrix = random.chance(0.35);
  const int side = std::min(area.cols, area.rows), module_count = 21 + static_cast<int>(random.below(12));
  if (is_matrix) area = area(cv::Rect((area.cols - side) / 2, 0, side, side));
  cv::Mat1b modules(is_matrix ? cv::Size(module_count, module_count)
                              : cv::Size(cvCeil(area.cols / random.uniform(1.2, 4)), 1));
  for (uint8_t& value : modules) value = random.chance(0.5) ? 255 : 0;
  cv::resize(modules, area, area.size(), 0, 0, cv::INTER_NEAREST);
}

void draw_defects(cv::Mat1b& layer, double unit, Random& random) {
  cv::Mat1b defects(layer.size(), 0);
  for (int i = cvRound(sample_log_uniform(3, 500, random)); i > 0; --i) {
    const cv::Point2d center = sample_point(layer, random);
    const double radius = unit * sample_log_uniform(0.02, i % 8 == 0 ? 0.3 : 0.12, random),
                 level = random.uniform(80, 255);
    draw_disc(defects, center, radius, level);
    if (i % 5 == 0)
      draw_segment(defects, center, center + 3 * radius * cv::Point2d{random.bell(1), random.bell(1)}, level, 1);
  }
  for (size_t i = random.below(4); i > 0; --i) {
    const cv::Point2d center = sample_point(layer, random);
    const double radius = unit * sample_log_uniform(0.3, 5, random),
                 level = random.uniform(20, radius < unit ? 255 : 90);
    draw_disc(defects, center, radius, level, random.chance(0.6) ? cv::FILLED : 2);
  }
  if (random.chance(0.4)) {
    const double x = unit * random.uniform(0.6, 2.5), radius = unit * random.uniform(0.3, 1),
                 level = random.uniform(140, 255);
    const int hole_count = random.pick(std::array{2, 3, 4, 20});
    for (int i = 1; i <= hole_count; ++i)
      draw_disc(defects, {x, 1.0 * i * layer.rows / (hole_count + 1)}, radius, level);
  }
  if (random.chance(0.4)) {
    const cv::Point2d center = sample_point(layer, random);
    const cv::Point2d extent =
        random.chance(0.5) ? cv::Point2d(layer.cols, random.bell(20)) : cv::Point2d(random.bell(20), layer.rows);
    draw_segment(defects, center - extent, center + extent, random.uniform(30, 160), 2);
  }
  layer = cv::max(layer, defects);
}

}  // namespace midad::synth
