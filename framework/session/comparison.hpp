// `midad compare`: trains and scores a grid of settings on the same folds.
#pragma once

#include "session/session.hpp"

namespace midad {

struct ComparisonOptions {
  std::string pipeline;
  std::vector<std::string> settings, axes;  ///< Of --set and --grid.
  TrainingOptions training;                 ///< For each cell and fold. It has the data, and no `model_path`.
  std::vector<std::string> test_data;       ///< If not empty, it replaces the cross-validation.
  size_t fold_count = 5;
  std::string group_pattern;  ///< See `assign_groups`.
};

/// Each summary is that of `eval` with "settings", "p_value", "train_seconds", "read_ms" and "model_bytes". They are in
/// the order of the grid, and the best one has "best".
EvaluationResult compare_settings(const Registry& registry, RunContext& context, const ComparisonOptions& options,
                                  const JobOptions& job);

std::string format_comparison_table(std::span<const Value> summaries);
std::string format_comparison_csv(std::span<const Value> summaries);

}  // namespace midad
