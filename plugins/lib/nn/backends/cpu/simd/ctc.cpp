// Log-softmax, and the CTC loss (Graves et al., 2006) with its gradient.
#include "lib/nn/backends/cpu/simd/packets.hpp"

namespace midad::kernels {
namespace {

/// The logarithm of probability 0. It is finite, so that differences are not NaN.
constexpr float log_zero = -1e30F;
/// exp() of a lower value is lost in rounding, and can become denormal in later products.
constexpr float min_exponent = -60;

/// For each state (row) and frame (column), the log-probability of all paths to that state, before that frame's
/// emission. `states` are the labels with a blank around each, and `emissions` their log-probabilities.
Eigen::ArrayXXf compute_forward_table(const Eigen::ArrayXXf& emissions, const Eigen::ArrayXi& states) {
  const Size state_count = states.size();
  Eigen::ArrayXf skip_cost = Eigen::ArrayXf::Constant(state_count, log_zero),
                 previous = Eigen::ArrayXf::Constant(state_count + 2, log_zero), best(state_count);
  for (Size s = 2; s < state_count; ++s) {
    if (states[s] != states[s - 2]) skip_cost[s] = 0;
  }
  Eigen::ArrayXXf table(state_count, emissions.cols());
  table.col(0) = log_zero;
  table.col(0).head(std::min<Size>(2, state_count)) = 0;
  for (Size t = 1; t < table.cols(); ++t) {
    previous.tail(state_count) = table.col(t - 1) + emissions.col(t - 1);
    const auto stay = previous.tail(state_count), step = previous.segment(1, state_count);
    const auto skip = previous.head(state_count) + skip_cost;
    best = stay.max(step).max(skip);
    const auto exponentiate = [&](const auto& score) { return (score - best).max(min_exponent).exp(); };
    table.col(t) = best + (exponentiate(stay) + exponentiate(step) + exponentiate(skip)).log();
  }
  return table;
}

}  // namespace

void compute_log_softmax(const float* logits, float* result, Size row_count, Size class_count) {
  Eigen::ArrayXf row(class_count);  // Aligned, so that the order of the additions does not depend on the row's address.
  for (Size r = 0; r < row_count; ++r) {
    row = ConstArray(logits + r * class_count, class_count);
    row -= row.maxCoeff();
    Array(result + r * class_count, class_count) = row - std::log(row.max(min_exponent).exp().sum());
  }
}

double compute_ctc_loss(const float* logits, Size frame_count, Size class_count, const int* labels, Size label_count,
                        float* gradient) {
  Eigen::Map<Eigen::ArrayXXf> result(gradient, class_count, frame_count);
  result.setZero();
  if (frame_count == 0) return std::numeric_limits<double>::infinity();
  Eigen::ArrayXXf scores(class_count, frame_count);
  compute_log_softmax(logits, scores.data(), frame_count, class_count);
  Eigen::ArrayXi states = Eigen::ArrayXi::Zero(2 * label_count + 1);
  for (Size i = 0; i < label_count; ++i) states[2 * i + 1] = labels[i];
  Eigen::ArrayXXf emissions(states.size(), frame_count);
  for (Size t = 0; t < frame_count; ++t) {
    for (Size s = 0; s < states.size(); ++s) emissions(s, t) = scores(states[s], t);
  }

  // The backward pass is the forward pass of the reversed problem.
  Eigen::ArrayXXf posteriors = compute_forward_table(emissions, states) + emissions +
                               compute_forward_table(emissions.reverse(), states.reverse()).reverse();
  const float best = posteriors.col(0).maxCoeff();
  if (!(best > log_zero / 2)) return std::numeric_limits<double>::infinity();
  const double likelihood = best + std::log((posteriors.col(0) - best).max(min_exponent).exp().sum());

  scores = scores.max(min_exponent).exp();
  for (Size t = 0; t < frame_count; ++t) {
    posteriors.col(t) = (posteriors.col(t) - posteriors.col(t).maxCoeff()).max(min_exponent).exp();
    const float normalizer = 1 / posteriors.col(t).sum();
    for (Size s = 0; s < states.size(); ++s) scores(states[s], t) -= posteriors(s, t) * normalizer;
  }
  result = scores;
  return -likelihood;
}

}  // namespace midad::kernels
