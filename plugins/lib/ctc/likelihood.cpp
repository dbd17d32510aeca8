#include "lib/ctc/likelihood.hpp"

namespace midad {

double compute_log_likelihood(const Grid<float>& frames, int begin, int end, std::span<const Emission> labels) {
  // Even states are the blanks around the labels.
  std::vector<double> forward(2 * labels.size() + 1);
  forward[0] = 1;
  double log_scale = 0;
  for (int frame = begin; frame < end; ++frame) {
    const float* const row = frames.row(frame);
    const double blank = std::exp(row[0]);
    double total = 0;
    for (size_t state = forward.size(); state-- > 0;) {
      const size_t index = state / 2;
      double sum = forward[state] + (state > 0 ? forward[state - 1] : 0);
      if (state % 2 == 1 && index > 0 && labels[index].label != labels[index - 1].label) sum += forward[state - 2];
      total += forward[state] = sum == 0 ? 0 : sum * (state % 2 == 0 ? blank : std::exp(row[labels[index].label]));
    }
    if (total == 0) return -HUGE_VAL;
    for (double& probability : forward) probability = probability < 1e-200 * total ? 0 : probability / total;
    log_scale += std::log(total);
  }
  return log_scale + std::log(forward.back() + (labels.empty() ? 0 : forward[forward.size() - 2]));
}

}  // namespace midad
