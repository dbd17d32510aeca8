// Simulates how a scanner or a camera captures a page.
#pragma once

#include "synth/page.hpp"

namespace midad::synth {

/// Applies some of: perspective, a background around the page, uneven lighting, a book's gutter shadow, and blur.
/// The lines are transformed with the pixels.
void simulate_capture(RenderedPage& page, double unit, Random& random);

}  // namespace midad::synth
