#include "lib/nn/training/optimizer.hpp"

#include <numbers>

#include "lib/nn/backends/cpu/blocks.hpp"

namespace midad::neural {

void OptimizerSettings::declare(Params& p) {
  p.add("optimizer", method, "The gradient descent method.", {"adamw", "adam", "rmsprop", "sgd"}).tunable();
  p.add("learning_rate", learning_rate, "The learning rate after the warm-up.").range(0, 10).tunable();
  p.add("momentum", momentum, "SGD's momentum, and Adam's first beta.").range(0, 0.999).tunable();
  p.add("weight_decay", weight_decay,
        "Each step decays the weights by this times the learning rate; `adam` adds it to the gradient instead.")
      .range(0, 1)
      .tunable();
  p.add("clip", max_gradient_norm, "Largest norm of the gradient; 0 for no limit.").range(0, 1e6).tunable();
  p.add("warmup", warmup_fraction, "Fraction of the training over which the learning rate rises from zero.")
      .range(0, 0.9)
      .tunable();
  p.add("schedule", schedule, "How the learning rate decays after the warm-up.",
        {"cosine", "step", "exponential", "constant"})
      .tunable();
  p.add("final_rate", final_rate_factor, "The final learning rate, as a fraction of `learning_rate`.")
      .range(1e-6, 1)
      .tunable();
  p.add("steps", level_count, "The number of levels of the `step` schedule.").range(2, 100).tunable();
}

double OptimizerSettings::get_learning_rate(double fraction_done) const {
  if (fraction_done < warmup_fraction) return learning_rate * fraction_done / warmup_fraction;
  const double t = std::min(1.0, (fraction_done - warmup_fraction) / (1 - warmup_fraction));
  switch (schedule) {
    case Schedule::cosine:
      return learning_rate * std::lerp(final_rate_factor, 1.0, (1 + std::cos(std::numbers::pi * t)) / 2);
    case Schedule::step:
      return learning_rate *
             std::pow(final_rate_factor, std::min(1.0, std::floor(t * level_count) / (level_count - 1)));
    case Schedule::exponential:
      return learning_rate * std::pow(final_rate_factor, t);
    default:
      return learning_rate;
  }
}

Optimizer::Optimizer(const OptimizerSettings& settings, const std::vector<Parameter*>& parameters)
    : settings_(settings) {
  Size total = 0;
  for (Parameter* parameter : parameters) {
    if (parameter->role == Parameter::Role::statistic) continue;
    // Without frozen columns, the parameter is treated as one row.
    const Size size = parameter->size(), row_size = parameter->frozen_column_count > 0 ? parameter->shape.back() : size;
    for (Size row = 0; row < size; row += row_size) {
      for (Size first = row + parameter->frozen_column_count; first < row + row_size; first += streaming_block_size)
        blocks_.push_back({parameter, first, std::min(streaming_block_size, row + row_size - first), total + first});
    }
    total += size;
  }
  first_moments_.resize(static_cast<size_t>(total));
  second_moments_.resize(first_moments_.size());
}

kernels::UpdateRule Optimizer::make_update_rule(double learning_rate, double gradient_scale, bool has_decay) const {
  using Method = OptimizerSettings::Method;
  const auto to_float = [](double value) { return static_cast<float>(value); };
  const double decay = has_decay ? settings_.weight_decay : 0, beta = settings_.momentum,
               step_count = static_cast<double>(step_count_);
  const bool is_coupled = settings_.method == Method::adam;
  kernels::UpdateRule rule{to_float(gradient_scale),
                           to_float(is_coupled ? decay : 0),
                           0,
                           1,
                           0.99F,
                           1,
                           1e-8F,
                           to_float(is_coupled ? 1 : 1 - learning_rate * decay),
                           to_float(learning_rate)};
  if (settings_.method == Method::sgd) {
    rule.first_decay = to_float(beta);
    rule.second_scale = 0;
    rule.epsilon = 1;
  } else if (settings_.method != Method::rmsprop) {
    rule.first_decay = to_float(beta);
    rule.first_gain = to_float(1 - beta);
    rule.second_scale = to_float(1 / (1 - std::pow(rule.second_decay, step_count)));
    rule.rate = to_float(learning_rate / (1 - std::pow(beta, step_count)));
  }
  return rule;
}

bool Optimizer::apply_gradients(double learning_rate) {
  std::vector<double> squares(blocks_.size());
  parallel_for(blocks_.size(), [&](size_t i) {
    squares[i] = kernels::sum_squares(blocks_[i].parameter->gradient.data() + blocks_[i].first, blocks_[i].count);
  });
  const double norm = std::sqrt(std::accumulate(squares.begin(), squares.end(), 0.0));
  if (!std::isfinite(norm)) return false;
  ++step_count_;
  const double scale =
      settings_.max_gradient_norm > 0 && norm > settings_.max_gradient_norm ? settings_.max_gradient_norm / norm : 1;
  parallel_for(blocks_.size(), [&](size_t i) {
    const auto& [parameter, first, count, moment_offset] = blocks_[i];
    kernels::update_weights(make_update_rule(learning_rate, scale, parameter->role == Parameter::Role::weight),
                            parameter->values.data() + first, parameter->gradient.data() + first,
                            first_moments_.data() + moment_offset, second_moments_.data() + moment_offset, count);
  });
  return true;
}

Value Optimizer::save() const {
  return Record().set("first", first_moments_).set("second", second_moments_).set("steps", step_count_);
}

void Optimizer::load(const Value& state) {
  if (state["first"].size() != first_moments_.size() || state["second"].size() != second_moments_.size())
    throw Error("the checkpoint's optimiser state does not match the layers");
  first_moments_ = state["first"].as<std::vector<float>>();
  second_moments_ = state["second"].as<std::vector<float>>();
  step_count_ = state["steps"].as<size_t>();
}

}  // namespace midad::neural
