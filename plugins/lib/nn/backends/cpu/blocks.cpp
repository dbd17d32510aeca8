#include "lib/nn/backends/cpu/blocks.hpp"

namespace midad::neural {

ChannelSums sum_channels(Size row_count, Size channel_count,
                         const std::function<void(Size, Size, float*, float*)>& sum_block) {
  const Size block_size = std::max<Size>(streaming_block_size / channel_count, 64);
  std::vector<float> partial_sums(static_cast<size_t>(count_blocks(row_count, block_size) * 2 * channel_count));
  for_each_block(row_count, block_size, [&](Size first, Size count) {
    float* const sums = partial_sums.data() + first / block_size * 2 * channel_count;
    sum_block(first, count, sums, sums + channel_count);
  });
  const auto size = static_cast<size_t>(channel_count);
  ChannelSums total{std::vector<double>(size), std::vector<double>(size)};
  for (size_t offset = 0; offset < partial_sums.size(); offset += 2 * size) {
    for (size_t c = 0; c < size; ++c) {
      total.sums[c] += partial_sums[offset + c];
      total.products[c] += partial_sums[offset + size + c];
    }
  }
  return total;
}

}  // namespace midad::neural
