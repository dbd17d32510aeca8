// Non-text content of synthetic pages, drawn into a coverage image. `unit` is the body text's ascender height.
#pragma once

#include <midad/random.hpp>
#include <opencv2/core.hpp>

namespace midad::synth {

enum class RuleStyle { solid, dotted, dashed, doubled, asterisks };

void draw_rule(cv::Mat1b& layer, cv::Point2d from, cv::Point2d to, RuleStyle style, double unit, double level,
               Random random);
/// Ruled, dotted or squared paper, with a horizontal rule at `first_y` and at every multiple of `pitch` from it.
void draw_paper_ruling(cv::Mat1b& layer, double first_y, double pitch, double unit, Random& random);
/// Fills `area` with a photograph-like texture, line art or both.
void draw_picture(cv::Mat1b area, double unit, Random& random);
/// Fills `area` with a barcode, or its central square with a matrix code.
void draw_barcode(cv::Mat1b area, Random& random);
/// Dust, blots, rings, punched holes and folds.
void draw_defects(cv::Mat1b& layer, double unit, Random& random);

}  // namespace midad::synth
