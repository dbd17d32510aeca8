// Scores detected lines against the ground truth.
#pragma once

#include <midad/document.hpp>

namespace midad {

/// Lines match one to one when each baseline lies within half the true line's height of the other, over three
/// quarters of its length.
struct LineMatches {
  size_t truth_count = 0, detected_count = 0, matched_count = 0;

  void add_page(const std::vector<Path>& baselines, const std::vector<InputLine>& true_lines);
};

/// Whether at least a third of `baseline` lies within half a line height of true lines that have text.
bool is_transcribed(const Path& baseline, const std::vector<InputLine>& true_lines);

}  // namespace midad
