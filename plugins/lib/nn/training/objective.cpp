#include "lib/nn/training/objective.hpp"

#include <algorithm>
#include <cmath>
#include <midad/edit_distance.hpp>
#include <numbers>

#include "lib/ctc/best_path.hpp"
#include "lib/nn/backends/cpu/simd/kernels.hpp"

namespace midad::neural {
namespace {

constexpr float label_smoothing = 0.05F;

/// The cross-entropy with a weighted distribution for each frame. Adds its gradient to `gradient`.
double compute_soft_loss(const Logits& logits, std::span<const float> targets, float* gradient) {
  std::vector<float> scores(targets.size());
  kernels::compute_log_softmax(logits.values, scores.data(), logits.frame_count, logits.class_count);
  const auto class_count = static_cast<size_t>(logits.class_count);
  for (size_t row = 0; row < targets.size(); row += class_count) {
    const float weight = std::accumulate(&targets[row], &targets[row] + class_count, 0.0F);
    for (size_t i = row; i < row + class_count; ++i)
      gradient[i] += weight * std::exp(std::max(scores[i], -30.0F)) - targets[i];
  }
  return -std::inner_product(targets.begin(), targets.end(), scores.begin(), 0.0);
}

/// CTC in which the label -1 matches one or more frames of any class. The wildcard is an extra class whose logit is
/// the log-sum-exp of the others: it takes half of each frame's probability, and the ratios of the others are
/// unchanged.
double compute_wildcard_ctc_loss(const Logits& logits, Labels labels, float* gradient) {
  const auto frame_count = static_cast<size_t>(logits.frame_count),
             class_count = static_cast<size_t>(logits.class_count);
  std::ranges::replace(labels, -1, static_cast<int>(class_count));
  std::vector<float> scores(frame_count * (class_count + 1)), extended_gradient(scores.size());
  for (size_t frame = 0; frame < frame_count; ++frame)
    kernels::compute_log_softmax(logits.values + frame * class_count, &scores[frame * (class_count + 1)], 1,
                                 logits.class_count);
  const double loss = kernels::compute_ctc_loss(scores.data(), logits.frame_count, logits.class_count + 1,
                                                labels.data(), std::ssize(labels), extended_gradient.data());
  for (size_t row = 0; row < scores.size(); row += class_count + 1) {
    for (size_t i = row; i < row + class_count; ++i)
      *gradient++ = extended_gradient[i] + extended_gradient[row + class_count] * std::exp(std::max(scores[i], -30.0F));
  }
  return loss - static_cast<double>(frame_count) * std::numbers::ln2;
}

double compute_ctc_loss(const Logits& logits, const GroundTruth& truth, float* gradient) {
  if (std::ranges::contains(truth.labels, -1)) return compute_wildcard_ctc_loss(logits, truth.labels, gradient);
  const double loss = kernels::compute_ctc_loss(logits.values, logits.frame_count, logits.class_count,
                                                truth.labels.data(), std::ssize(truth.labels), gradient);
  return truth.dense_targets.empty() || std::isinf(loss)
             ? loss
             : loss + compute_soft_loss(logits, truth.dense_targets, gradient);
}

double count_ctc_errors(const Logits& logits, const GroundTruth& truth) {
  Labels decoded;
  for (const Emission& emission :
       find_best_path(logits.values, static_cast<int>(logits.frame_count), static_cast<int>(logits.class_count)))
    decoded.push_back(emission.label);
  return static_cast<double>(edit_distance(decoded, truth.labels));
}

double compute_cross_entropy(const Logits& logits, const GroundTruth& truth, float* gradient) {
  const std::vector<float> scores = compute_class_log_probabilities(logits);
  double loss = 0;
  for (Size c = 0; c < logits.class_count; ++c) {
    const float target =
        label_smoothing / static_cast<float>(logits.class_count) + (c == truth.labels[0] ? 1 - label_smoothing : 0);
    const float score = scores[static_cast<size_t>(c)];
    loss -= target * score;
    for (Size frame = 0; frame < logits.frame_count; ++frame)
      gradient[frame * logits.class_count + c] = (std::exp(score) - target) / static_cast<float>(logits.frame_count);
  }
  return loss;
}

double count_class_errors(const Logits& logits, const GroundTruth& truth) {
  const std::vector<float> scores = compute_class_log_probabilities(logits);
  return std::ranges::max_element(scores) - scores.begin() != truth.labels[0];
}

}  // namespace

const Objective ctc_objective{"validation_cer", compute_ctc_loss, count_ctc_errors};
const Objective classification_objective{"validation_error", compute_cross_entropy, count_class_errors};

Size count_required_frames(const Labels& labels) {
  Size frame_count = std::ssize(labels);
  for (size_t i = 1; i < labels.size(); ++i) frame_count += labels[i] == labels[i - 1];
  return frame_count;
}

std::vector<float> compute_class_log_probabilities(const Logits& logits) {
  std::vector<float> mean(static_cast<size_t>(logits.class_count));
  for (Size i = 0; i < logits.frame_count * logits.class_count; ++i)
    mean[static_cast<size_t>(i % logits.class_count)] += logits.values[i] / static_cast<float>(logits.frame_count);
  kernels::compute_log_softmax(mean.data(), mean.data(), 1, logits.class_count);
  return mean;
}

}  // namespace midad::neural
