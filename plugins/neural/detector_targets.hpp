// The line detector's output channels, training targets and loss.
#pragma once

#include "lib/geometry/contrast.hpp"
#include "lib/geometry/scale.hpp"
#include "lib/nn/training/loop.hpp"

namespace midad::neural {

/// The channels of a cell. The last five are a softmax over no text, and text rotated clockwise by 0 to 3 quarter
/// turns.
enum Channel { on_baseline, log_above, log_below, no_text, upright_text, channel_count = upright_text + 4 };

/// The heights that correspond to an output of 0.
inline constexpr double reference_above = 0.7 * normalized_line_height, reference_below = 0.3 * normalized_line_height;

extern const Objective detection;

/// A labelled training page.
struct TrainingPage {
  cv::Mat1b grey;
  std::vector<Line> lines;  ///< In the pixels of `grey`.
  double line_height = 0, ink_contrast = 0;

  TrainingPage() = default;
  TrainingPage(const Image& page, std::vector<Line> truth);

  /// Returns a randomly augmented crop, with targets for cells of size `cell`.
  Input sample_crop(cv::Size size, cv::Size cell, Random random) const;
};

/// Maps `paper_level` to 0, and `paper_level` + `ink_range` to 1.
Input make_network_input(const cv::Mat1b& levels, double paper_level, double ink_range);

}  // namespace midad::neural
