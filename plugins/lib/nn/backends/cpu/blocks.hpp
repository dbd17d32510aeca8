// Splits work into parallel tasks whose boundaries do not depend on the thread count.
#pragma once

#include <functional>
#include <midad/services.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// The floats in one task of a memory-bound loop.
inline constexpr Size streaming_block_size = 1 << 15;

inline Size count_blocks(Size total, Size block_size) { return (total + block_size - 1) / block_size; }

/// Runs body(first, count) in parallel over consecutive blocks of at most `block_size` indices.
template <class Body>
void for_each_block(Size total, Size block_size, const Body& body) {
  parallel_blocks(static_cast<size_t>(total), static_cast<size_t>(std::max<Size>(block_size, 1)),
                  [&](size_t first, size_t count) { body(static_cast<Size>(first), static_cast<Size>(count)); });
}

/// Two sums over all rows, for each channel.
struct ChannelSums {
  std::vector<double> sums, products;
};
/// sum_block(first_row, row_count, sums, products) writes both sums for one block of rows.
ChannelSums sum_channels(Size row_count, Size channel_count,
                         const std::function<void(Size, Size, float*, float*)>& sum_block);

}  // namespace midad::neural
