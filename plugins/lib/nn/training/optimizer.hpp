// Gradient descent methods and learning rate schedules.
#pragma once

#include <midad/params.hpp>

#include "lib/nn/backends/cpu/simd/kernels.hpp"
#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

struct OptimizerSettings {
  enum class Method { adamw, adam, rmsprop, sgd } method = Method::adamw;
  enum class Schedule { cosine, step, exponential, constant } schedule = Schedule::cosine;
  double learning_rate = 0.001, weight_decay = 0.05, momentum = 0.9, max_gradient_norm = 5;
  double warmup_fraction = 0.03, final_rate_factor = 0.01;
  int level_count = 3;

  void declare(Params& p);
  /// `fraction_done` runs from 0 to 1 over the training.
  double get_learning_rate(double fraction_done) const;
};

class Optimizer {
 public:
  /// Frozen elements are neither updated nor decayed, and do not count in the gradient's norm.
  Optimizer(const OptimizerSettings& settings, const std::vector<Parameter*>& parameters);

  /// Returns false, and changes nothing, if a gradient is not finite.
  bool apply_gradients(double learning_rate);

  Value save() const;
  void load(const Value& state);

 private:
  /// The slice of a parameter that one task updates.
  struct Block {
    Parameter* parameter;
    Size first, count, moment_offset;
  };
  kernels::UpdateRule make_update_rule(double learning_rate, double gradient_scale, bool has_decay) const;

  OptimizerSettings settings_;
  std::vector<Block> blocks_;
  std::vector<float> first_moments_, second_moments_;
  size_t step_count_ = 0;
};

}  // namespace midad::neural
