// Pairs labels with the amounts on their rows, as on a receipt or in a table of contents.
#pragma once

#include "structure/placed_line.hpp"

namespace midad::structure {

/// Indices of lines, in reading order.
struct AmountRow {
  std::vector<size_t> label, amount;
};

/// Each run of consecutive rows among the lines `candidates`, from top to bottom.
std::vector<std::vector<AmountRow>> find_amount_rows(const std::vector<PlacedLine>& lines,
                                                     std::vector<size_t> candidates);

}  // namespace midad::structure
