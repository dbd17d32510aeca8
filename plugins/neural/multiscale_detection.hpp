// Detects each line of a page at its own scale and orientation, from several passes of the detector's network.
#pragma once

#include <functional>

#include "lib/geometry/tracing.hpp"

namespace midad::neural {

/// The network's output for one image. All maps have one element for each cell.
struct DetectorOutput {
  BaselineMap baselines;
  cv::Mat1b classes;           ///< 0 for no text, or else 1 + the text's clockwise quarter turns.
  cv::Mat1f upright_fraction;  ///< The probability of upright text, relative to that of any text.

  /// The number of text cells in each orientation.
  std::array<double, 4> count_text_cells() const;
};

struct MultiscaleOptions {
  double threshold;  ///< The minimum mean baseline strength.
  bool detects_orientation;
};

/// `predict` runs the network on a contrast map. `line_height` is an initial estimate in the pixels of `page`. A line's
/// `confidence` is its mean baseline strength, and its field "upright_probability" rates its direction.
std::vector<Line> detect_lines_multiscale(const Image& page, double line_height, const MultiscaleOptions& options,
                                          const std::function<DetectorOutput(const cv::Mat1b&)>& predict);

}  // namespace midad::neural
