// Greedy CTC decoding.
#pragma once

#include <midad/tensor.hpp>
#include <vector>

namespace midad {

struct Emission {
  int label;  ///< The column index; never 0, the blank.
  int frame;  ///< The first frame of the label.
};

/// Returns the argmax of each row of logits or log-probabilities, with repeats merged and blanks dropped.
inline std::vector<Emission> find_best_path(const float* scores, int frame_count, int class_count) {
  std::vector<Emission> path;
  int previous = 0;
  for (int frame = 0; frame < frame_count; ++frame, scores += class_count) {
    int label = 0;
    float best = scores[0];
    for (int column = 1; column < class_count; ++column) {
      if (scores[column] > best) [[unlikely]]
        best = scores[label = column];
    }
    if (label != 0 && label != previous) path.push_back({label, frame});
    previous = label;
  }
  return path;
}

/// Returns the argmax of each row. The rows must be normalised log-probabilities.
inline std::vector<int> find_best_labels(const Grid<float>& frames) {
  constexpr float majority_log_probability = -0.69F;  // A class with a probability above 0.5 is the argmax.
  std::vector<int> labels(static_cast<size_t>(frames.height()));
  for (int frame = 0; frame < frames.height(); ++frame) {
    const float* const row = frames.row(frame);
    const float* const end = row + frames.width();
    const float* const found = std::find_if(row, end, [](float value) { return value > majority_log_probability; });
    labels[static_cast<size_t>(frame)] = static_cast<int>((found != end ? found : std::max_element(row, end)) - row);
  }
  return labels;
}

/// Merges repeats and drops blanks.
inline std::vector<Emission> collapse_labels(std::span<const int> labels) {
  std::vector<Emission> path;
  for (size_t frame = 0; frame < labels.size(); ++frame) {
    if (labels[frame] != 0 && (frame == 0 || labels[frame] != labels[frame - 1]))
      path.push_back({labels[frame], static_cast<int>(frame)});
  }
  return path;
}

}  // namespace midad
