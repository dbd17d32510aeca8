// Loss functions and validation metrics.
#pragma once

#include "lib/nn/backends/backend.hpp"

namespace midad::neural {

using Labels = std::vector<int>;

/// The network's output for one sample: a row for each frame.
struct Logits {
  const float* values;
  Size frame_count, class_count;

  Logits(const Activations& batch, size_t line)
      : values(batch.get_line(line)), frame_count(batch.get_width(line)), class_count(batch.shape.size()) {}
};

struct GroundTruth {
  const Labels& labels;
  std::span<const float> dense_targets;  ///< They depend on the augmentation. The objective defines their layout.

  GroundTruth(const Labels& label_sequence, std::span<const float> targets = {})
      : labels(label_sequence), dense_targets(targets) {}
};

struct Objective {
  const char* metric_name;  ///< Of the validation error in the learning curves.
  /// Writes the gradient of the logits. The loss is infinite, and the gradient zero, if the labels cannot be aligned.
  double (*compute_loss)(const Logits& logits, const GroundTruth& truth, float* gradient);
  /// The validation error is the sum of these, divided by the label count.
  double (*count_errors)(const Logits& logits, const GroundTruth& truth);
};

/// CTC on a sequence of labels from 1; -1 is a wildcard for any text. Dense targets, if there are any, are a teacher's
/// weighted probabilities in the layout of the logits.
extern const Objective ctc_objective;
/// Cross-entropy on the mean of the frames, for one label from 0.
extern const Objective classification_objective;

/// CTC requires a frame for each label, and a blank between equal labels.
Size count_required_frames(const Labels& labels);
/// The log-softmax of the mean of the frames.
std::vector<float> compute_class_log_probabilities(const Logits& logits);

}  // namespace midad::neural
