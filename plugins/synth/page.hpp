// Renders pages with their line geometry.
#pragma once

#include <midad/types.hpp>

#include "synth/line_renderer.hpp"
#include "synth/text_sampler.hpp"

namespace midad::synth {

struct RenderedPage {
  cv::Mat1b pixels;
  std::vector<std::pair<Line, std::u32string>> lines;  ///< In reading order.
};

RenderedPage render_page(const Recipe& recipe, const TextSampler& text_sampler, const FontSet& fonts, Random& random);

}  // namespace midad::synth
