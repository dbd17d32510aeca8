// Composites rendered text onto paper or scene backgrounds, and simulates scanning.
#pragma once

#include "synth/line_renderer.hpp"

namespace midad::synth {

/// Sets `canvas` to the pixelwise maximum of itself and `ink`, placed at `origin` and clipped.
void composite_max(const cv::Mat1b& ink, cv::Point origin, cv::Mat1b& canvas);

cv::Mat1b simulate_paper(const cv::Mat1b& coverage, double letter_height, const Recipe& recipe, Random& random);

/// Adds margins, paper, and optionally rules and parts of adjacent lines.
cv::Mat1b render_on_paper(const RenderedLine& ink, const WriterStyle& style, const Recipe& recipe, Random& random);
cv::Mat1b render_in_scene(const RenderedLine& ink, const WriterStyle& style, Random& random);

}  // namespace midad::synth
