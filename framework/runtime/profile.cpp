#include "runtime/profile.hpp"

#include <format>

namespace midad {

void Profile::add_calls(Slot slot, double seconds, size_t item_count) {
  rows_[slot].seconds += seconds;
  rows_[slot].item_count += item_count;
}

std::string Profile::format_table() const {
  double total_seconds = 0;
  for (const Row& row : rows_) total_seconds += row.seconds;
  std::string text = std::format("{:<32}{:>10}{:>11}{:>13}{:>8}", "stage", "items", "seconds", "us an item", "share");
  for (Slot slot = 0; slot < rows_.size(); ++slot) {
    const double seconds = rows_[slot].seconds;
    const size_t item_count = rows_[slot].item_count;
    if (item_count == 0) continue;
    text += std::format("\n{:<32}{:>10}{:>11.3f}{:>13.2f}{:>7.1f}%",
                        slot == 0 ? "(reading files)" : pipeline_.nodes[slot - 1].id, item_count, seconds,
                        1e6 * seconds / static_cast<double>(item_count), 100 * seconds / total_seconds);
  }
  for (Slot slot = 1; slot < rows_.size(); ++slot) {
    if (rows_[slot].fit_seconds > 0)
      text += std::format("\n{:<42}{:>11.4f}", "fitting " + pipeline_.nodes[slot - 1].id, rows_[slot].fit_seconds);
  }
  return text;
}

}  // namespace midad
