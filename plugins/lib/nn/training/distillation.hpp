// Soft targets for knowledge distillation (Hinton et al., 2015).
#pragma once

#include <functional>
#include <midad/types.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// The teacher's probabilities times `weight`, resampled to the student's frames and classes. `find_label` returns the
/// student's class of a symbol, or -1, in which case the symbol's probability is dropped.
std::vector<float> make_soft_targets(const Scores& teacher, Size frame_count, Size class_count,
                                     const std::function<int(const std::string&)>& find_label, double weight);

}  // namespace midad::neural
