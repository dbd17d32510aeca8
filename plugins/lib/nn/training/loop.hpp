// The training loop of all neural stages.
#pragma once

#include <midad/training.hpp>

#include "lib/nn/network.hpp"
#include "lib/nn/training/objective.hpp"
#include "lib/nn/training/optimizer.hpp"

namespace midad::neural {

struct TrainingSettings {
  OptimizerSettings optimizer;
  int epoch_count = 0, batch_size = 8;
  double fine_tuning_rate_factor = 0.5, auxiliary_loss_weight = 0, checkpoint_interval = 30;
  double replay_ratio = 0.25;  ///< Replay examples for each training example of a batch.
  bool freezes_batch_norm = false;
  std::vector<int> frozen_layers;
  int frozen_class_count = 0;
  ActivationMemoryOptions memory;

  void declare(Params& p);
};

struct Examples {
  struct Target {
    size_t sample_index;
    Labels labels;  ///< A symbol that the network lacks is -1: an error in validation, and a wildcard in training.
  };
  std::vector<Target> targets;
  std::function<Input(size_t sample_index, uint32_t epoch)> make_input;
};

struct TrainingTask {
  Architecture architecture;
  Objective objective;
  Examples training, validation;
  Value initial_weights;  ///< Nothing to train from scratch.
  Examples replay = {};   ///< Random ones are added to each batch, and do not count toward an epoch.
};

/// The host's services for the training of one network. A stage with several networks modifies a copy for each.
struct TrainingRun {
  Random random;
  double time_limit;  ///< In seconds; 0 if there is none.
  Value resume_state;
  std::function<void(const Value&)> save_checkpoint, record_metrics;
  std::function<Value(const Value&)> query_teacher;  ///< Empty without a teacher.

  /// `run` must outlive this object.
  TrainingRun(const Training& run);
};

/// Returns the weights with the lowest validation error, or the last ones if there is no validation data. With a fixed
/// epoch count, the result depends on neither the thread count nor interruptions.
Value train_network(const TrainingTask& task, const TrainingSettings& settings, const TrainingRun& run);

}  // namespace midad::neural
