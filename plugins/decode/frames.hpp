// Operations on the frames of CTC scores.
#pragma once

#include <midad/types.hpp>

namespace midad {

/// Values are shared and immutable, so scores are copied before they are modified.
inline Grid<float> copy_frames(const Grid<float>& frames) {
  Grid<float> copy(Value::tensor<float>({frames.height(), frames.width()}));
  std::ranges::copy(frames, copy.begin());
  copy.set_to_page(frames.to_page());
  return copy;
}

inline float add_log_probabilities(float a, float b) {
  return b > -HUGE_VALF ? std::max(a, b) + std::log1p(std::exp(-std::abs(a - b))) : a;
}

}  // namespace midad
