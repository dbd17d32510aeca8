// The time and item count of each node, for --profile.
#pragma once

#include <atomic>

#include "pipeline/pipeline.hpp"

namespace midad {

/// Slot 0 stands for loading the inputs.
class Profile {
 public:
  explicit Profile(const Pipeline& pipeline) : pipeline_(pipeline), rows_(pipeline.nodes.size() + 1) {}
  /// Thread-safe.
  void add_calls(Slot slot, double seconds, size_t item_count);
  void add_fit(Slot slot, double seconds) { rows_[slot].fit_seconds += seconds; }
  std::string format_table() const;

 private:
  struct Row {
    std::atomic<double> seconds = 0;
    std::atomic<size_t> item_count = 0;
    double fit_seconds = 0;
  };
  const Pipeline& pipeline_;
  std::vector<Row> rows_;
};

}  // namespace midad
