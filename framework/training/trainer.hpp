// Fits a pipeline's stages in dependency order, and writes the model.
#pragma once

#include "runtime/executor.hpp"
#include "runtime/inputs.hpp"

namespace midad {

struct TrainingOptions {
  std::vector<std::string> data = {}, validation_data = {};
  /// If not empty, these are read instead of `data` and `validation_data`.
  std::vector<Input> loaded_data = {}, loaded_validation_data = {};
  std::filesystem::path model_path = {};  ///< If empty, neither a model nor a checkpoint is written.
  std::string teacher_name = {};          ///< A model to distil from; empty for none.
  double time_limit = 0;                  ///< In seconds, for the whole training; 0 for none.
  uint64_t seed = 1;
  bool is_resuming = false;
  bool folds_conventions = false;  ///< Applies `fold_conventions` to the labels.
  size_t cache_bytes = size_t{1} << 30;
  bool allows_overwrite = false;  ///< `model_path` may hold another job's model.
  bool is_adaptation = false;     ///< Self-training on pseudo-labels; the labels of `data` are ignored.
  size_t round_count = 4;         ///< Of an adaptation.
};

/// Fits the untrained stages or, if there are none, fine-tunes. Adds a record with the learning curves to the
/// pipeline's history. Returns the number of failed inputs. If it is cancelled, it throws after the checkpoint.
size_t train_pipeline(const Registry& registry, Pipeline& pipeline, const TrainingOptions& options,
                      Profile* profile = nullptr);

}  // namespace midad
