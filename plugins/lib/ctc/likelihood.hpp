// The CTC likelihood of a label sequence.
#pragma once

#include "lib/ctc/best_path.hpp"

namespace midad {

/// Returns the log-probability of `labels` in the frames [begin, end), summed over all alignments.
double compute_log_likelihood(const Grid<float>& frames, int begin, int end, std::span<const Emission> labels);

}  // namespace midad
