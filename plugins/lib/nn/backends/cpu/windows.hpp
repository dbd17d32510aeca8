// Describes a node's window on one line to the sliding-window kernels.
#pragma once

#include "lib/nn/backends/backend.hpp"
#include "lib/nn/backends/cpu/simd/sliding_windows.hpp"

namespace midad::neural::cpu {

inline kernels::SlidingWindow make_sliding_window(const Window& window, const Activations& input,
                                                  const Activations& output, size_t line) {
  return {
      {input.shape.height, window.size[0], window.stride[0], window.padding_before[0], 0, output.shape.height},
      {input.get_width(line), window.size[1], window.stride[1], window.padding_before[1], 0, output.get_width(line)},
      output.shape.channel_count};
}

}  // namespace midad::neural::cpu
