#include "lib/nn/training/distillation.hpp"

#include <cmath>

namespace midad::neural {

std::vector<float> make_soft_targets(const Scores& teacher, Size frame_count, Size class_count,
                                     const std::function<int(const std::string&)>& find_label, double weight) {
  const Grid<float>& scores = teacher.log_probabilities;
  std::vector<int> labels{0};
  for (const Value& symbol : teacher.alphabet.items()) labels.push_back(find_label(symbol.as<std::string>()));
  std::vector<float> targets(static_cast<size_t>(frame_count * class_count));
  for (Size frame = 0; frame < frame_count && scores.height() > 0; ++frame) {
    const float* row = scores.data() + (2 * frame + 1) * scores.height() / (2 * frame_count) * scores.width();
    for (const int label : labels) {
      const float score = *row++;
      if (label >= 0 && score > -20)
        targets[static_cast<size_t>(frame * class_count + label)] = static_cast<float>(weight) * std::exp(score);
    }
  }
  return targets;
}

}  // namespace midad::neural
