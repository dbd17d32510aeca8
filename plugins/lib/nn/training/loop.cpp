#include "lib/nn/training/loop.hpp"

#include <chrono>

namespace midad::neural {
namespace {

constexpr size_t default_epoch_count = 40, min_step_count = 2000, min_fine_tuning_step_count = 300,
                 max_validation_count = 30, max_failure_count = 20;

double get_time() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// Marks the parameters and statistics that fine-tuning must not change.
void freeze_parameters(Graph& graph, const TrainingSettings& settings) {
  for (Node* node : graph.get_parameterized_nodes()) {
    const bool is_frozen = std::ranges::contains(settings.frozen_layers, node->layer_path[0]);
    node->has_frozen_statistics |= is_frozen || settings.freezes_batch_norm;
    const bool is_output = node == &graph.nodes[graph.outputs[0]];
    for (Parameter& parameter : node->parameters)
      parameter.frozen_column_count = is_frozen ? parameter.shape.back() : is_output ? settings.frozen_class_count : 0;
  }
}

class TrainingLoop {
 public:
  TrainingLoop(const TrainingTask& task, const TrainingSettings& settings, const TrainingRun& run)
      : task_(task), settings_(settings), run_(run), network_(task.architecture), resume_state_(run.resume_state) {
    if (task.initial_weights) freeze_parameters(network_.get_graph(), settings);
    // A second loss gives the convolutions a gradient before the recurrent layers have learnt (Retsinas et al., 2022).
    if (settings.auxiliary_loss_weight > 0 && !task.initial_weights) auxiliary_head_ = network_.add_auxiliary_head();
    network_.compile_for_training(resume_state_ ? resume_state_["weights"] : task.initial_weights, settings.memory,
                                  run.random);
    optimizer_ = std::make_unique<Optimizer>(settings.optimizer, network_.get_parameters());
    plan_steps();
    if (resume_state_) restore_checkpoint();
  }

  Value run() {
    if (task_.initial_weights && !resume_state_) validate();
    double last_checkpoint_time = get_time();
    while (fraction_done_ < 1) {
      run_step();
      const auto round = static_cast<size_t>(fraction_done_ * static_cast<double>(round_count_) + 1e-9);
      // Under a time limit, validation may take 1/40 of the time.
      const bool is_within_budget =
          total_step_count_ > 0 || fraction_done_ >= 1 || get_time() - last_validation_time_ > 40 * validation_seconds_;
      if (round > round_ && is_within_budget) {
        round_ = round;
        validate();
      }
      if (cancelled() || get_time() - last_checkpoint_time > settings_.checkpoint_interval) {
        write_checkpoint();
        last_checkpoint_time = get_time();
      }
      if (cancelled()) break;
    }
    if (best_step_ < step_ && !cancelled()) {
      log(best_step_ == 0 ? "Training did not improve on the validation data, so the initial weights are kept."
                          : "Kept the weights of epoch " + std::to_string((best_step_ - 1) / steps_per_epoch_ + 1) +
                                ", which had the lowest validation error.");
    }
    return best_weights_;
  }

 private:
  std::span<Parameter> get_auxiliary_parameters() {
    if (auxiliary_head_ == no_node) return {};
    return network_.get_graph().nodes[auxiliary_head_].parameters;
  }

  void plan_steps() {
    const size_t sample_count = task_.training.targets.size();
    batch_size_ = std::min(sample_count, static_cast<size_t>(settings_.batch_size));
    steps_per_epoch_ = sample_count / batch_size_;
    auto epoch_count = static_cast<size_t>(settings_.epoch_count);
    if (epoch_count == 0 && run_.time_limit == 0)
      epoch_count = std::max(default_epoch_count,
                             (task_.initial_weights ? min_fine_tuning_step_count : min_step_count) / steps_per_epoch_);
    total_step_count_ = epoch_count * steps_per_epoch_;
    round_count_ = epoch_count > 0 ? std::min(epoch_count, max_validation_count) : max_validation_count;
  }

  /// Progress is the larger of the fractions of steps and of time. Time is reserved for the last validation and for
  /// writing the model.
  void advance_progress() {
    ++step_;
    if (total_step_count_ > 0)
      fraction_done_ = std::max(fraction_done_, static_cast<double>(step_) / static_cast<double>(total_step_count_));
    if (run_.time_limit == 0) return;
    const double usable_seconds =
        std::max(run_.time_limit - 1.5 * validation_seconds_ - std::min(1.0, run_.time_limit / 20), 1e-6);
    fraction_done_ = std::clamp(std::lerp(initial_fraction_done_, 1.0, (get_time() - start_time_) / usable_seconds),
                                fraction_done_, 1.0);
  }

  /// Writes the gradient of the mean loss of an output, times `weight`. Returns the sum of the losses.
  double compute_loss(size_t output_index, double weight) {
    const Activations logits = network_.get_output(output_index), gradient = network_.get_output_gradient(output_index);
    std::vector<double> losses(batch_.size());
    parallel_for(batch_.size(), [&](size_t i) {
      const double loss =
          task_.objective.compute_loss({logits, i}, {batch_[i]->labels, inputs_[i].targets}, gradient.get_line(i));
      losses[i] = std::isfinite(loss) ? loss : 0;
      const auto factor = static_cast<float>(weight / static_cast<double>(batch_.size()));
      std::for_each(gradient.get_line(i), gradient.get_line(i + 1), [=](float& value) { value *= factor; });
    });
    return std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  void load_next_batch() {
    const size_t epoch = step_ / steps_per_epoch_, first = step_ % steps_per_epoch_ * batch_size_;
    if (first == 0 || order_.empty())
      order_ = run_.random.fork(2).fork(epoch).permutation(task_.training.targets.size());
    const double replay_ratio = task_.replay.targets.empty() ? 0 : settings_.replay_ratio;
    batch_.resize(batch_size_ + static_cast<size_t>(std::ceil(replay_ratio * static_cast<double>(batch_size_))));
    inputs_.resize(batch_.size());
    parallel_for(batch_.size(), [&](size_t i) {
      if (i < batch_size_) {
        batch_[i] = &task_.training.targets[order_[first + i]];
        inputs_[i] = task_.training.make_input(batch_[i]->sample_index, static_cast<uint32_t>(epoch + 1));
      } else {
        batch_[i] = &run_.random.fork(5).fork(step_).fork(i).pick(task_.replay.targets);
        inputs_[i] = task_.replay.make_input(batch_[i]->sample_index, static_cast<uint32_t>(step_));
      }
    });
  }

  void run_step() {
    load_next_batch();
    network_.forward(inputs_, run_.random.fork(3).fork(step_));
    loss_sum_ += compute_loss(0, 1);
    for (const Examples::Target* target : batch_) label_count_ += target->labels.size();
    if (auxiliary_head_ != no_node) compute_loss(1, settings_.auxiliary_loss_weight);
    network_.backward();
    advance_progress();
    failure_count_ = optimizer_->apply_gradients(get_learning_rate()) ? 0 : failure_count_ + 1;
    if (failure_count_ == max_failure_count) throw Error("training diverged; lower \"learning_rate\"");
    network_.pack_weights();
    progress(fraction_done_, "epoch " + std::to_string((step_ - 1) / steps_per_epoch_ + 1) + ", loss " +
                                 std::to_string(loss_sum_ / static_cast<double>(label_count_)));
  }

  /// Fine-tuning uses a lower rate, except when a pruned network recovers with a teacher.
  double get_learning_rate() const {
    const bool uses_lower_rate = task_.initial_weights && !(task_.architecture.pruned_sizes && run_.query_teacher);
    return settings_.optimizer.get_learning_rate(fraction_done_) *
           (uses_lower_rate ? settings_.fine_tuning_rate_factor : 1);
  }

  /// Under a time limit, the first validation stops after 1% of the time, and later ones use the same samples.
  double compute_validation_error(const Value& weights) {
    constexpr size_t chunk_size = 128;
    const double deadline = run_.time_limit > 0 && !best_weights_ ? get_time() + run_.time_limit / 100 : HUGE_VAL;
    Network network(task_.architecture);
    network.compile_for_inference(weights);
    const auto& targets = task_.validation.targets;
    std::vector<double> errors;
    while (errors.size() < validation_sample_count_ && (errors.empty() || get_time() < deadline)) {
      const size_t offset = errors.size();
      errors.resize(std::min(offset + chunk_size, validation_sample_count_));
      parallel_blocks(errors.size() - offset, batch_size_, [&](size_t first, size_t count) {
        first += offset;
        std::vector<Input> inputs;
        for (size_t i = first; i < first + count; ++i)
          inputs.push_back(task_.validation.make_input(targets[i].sample_index, 0));
        const Activations logits = network.infer(inputs);
        for (size_t i = 0; i < count; ++i)
          errors[first + i] = task_.objective.count_errors({logits, i}, {targets[first + i].labels, inputs[i].targets});
      });
    }
    validation_sample_count_ = errors.size();
    size_t label_count = 0;
    for (const Examples::Target& target : std::span(targets).first(validation_sample_count_))
      label_count += target.labels.size();
    return 100 * std::accumulate(errors.begin(), errors.end(), 0.0) / static_cast<double>(label_count);
  }

  void validate() {
    const double start = get_time();
    const Value weights = network_.get_weights();
    Record metrics;
    metrics.set("epoch", static_cast<double>(step_) / static_cast<double>(steps_per_epoch_));
    if (label_count_ > 0)
      metrics.set("loss", loss_sum_ / static_cast<double>(label_count_)).set("learning_rate", get_learning_rate());
    const double error = task_.validation.targets.empty() ? 0 : compute_validation_error(weights);
    if (!task_.validation.targets.empty()) metrics.set(task_.objective.metric_name, error);
    run_.record_metrics(metrics);
    if (!best_weights_ || error <= best_error_) {
      best_weights_ = weights;
      best_error_ = error;
      best_step_ = step_;
    }
    loss_sum_ = 0;
    label_count_ = 0;
    last_validation_time_ = get_time();
    validation_seconds_ = last_validation_time_ - start;
  }

  void write_checkpoint() {
    Record state, auxiliary_head;
    for (const Parameter& parameter : get_auxiliary_parameters()) auxiliary_head.set(parameter.name, parameter.values);
    state.set("weights", network_.get_weights()).set("shortcut", auxiliary_head).set("optimizer", optimizer_->save());
    state.set("validation_count", validation_sample_count_);
    state.set("best", best_weights_)
        .set("best_error", best_error_)
        .set("loss_sum", loss_sum_)
        .set("loss_count", label_count_);
    run_.save_checkpoint(
        state.set("step", step_).set("best_step", best_step_).set("done", fraction_done_).set("round", round_));
  }

  void restore_checkpoint() {
    optimizer_->load(resume_state_["optimizer"]);
    for (Parameter& parameter : get_auxiliary_parameters()) {
      const Value& values = resume_state_["shortcut"][parameter.name];
      if (values.size() != parameter.values.size())
        throw Error("the checkpoint's \"shortcut\" does not match the layers");
      parameter.values = values.as<std::vector<float>>();
    }
    network_.pack_weights();
    if (const Value& count = resume_state_["validation_count"])
      validation_sample_count_ = std::min(validation_sample_count_, count.as<size_t>());
    best_weights_ = resume_state_["best"];
    best_error_ = resume_state_["best_error"].number();
    loss_sum_ = resume_state_["loss_sum"].number();
    label_count_ = resume_state_["loss_count"].as<size_t>();
    step_ = resume_state_["step"].as<size_t>();
    best_step_ = resume_state_["best_step"].as<size_t>();
    round_ = resume_state_["round"].as<size_t>();
    fraction_done_ = initial_fraction_done_ = resume_state_["done"].number();
  }

  const TrainingTask& task_;
  const TrainingSettings& settings_;
  const TrainingRun& run_;
  const double start_time_ = get_time();
  Network network_;
  const Value resume_state_;
  NodeId auxiliary_head_ = no_node;
  std::unique_ptr<Optimizer> optimizer_;

  size_t batch_size_ = 0, steps_per_epoch_ = 0, total_step_count_ = 0, round_count_ = 0;
  size_t step_ = 0, best_step_ = 0, round_ = 0, failure_count_ = 0, label_count_ = 0;
  double fraction_done_ = 0, initial_fraction_done_ = 0, last_validation_time_ = 0, validation_seconds_ = 0,
         loss_sum_ = 0, best_error_ = 0;
  size_t validation_sample_count_ = task_.validation.targets.size();
  std::vector<size_t> order_;
  std::vector<const Examples::Target*> batch_;
  std::vector<Input> inputs_;
  Value best_weights_;
};

}  // namespace

TrainingRun::TrainingRun(const Training& run)
    : random(run.random()),
      time_limit(run.seconds()),
      resume_state(run.resume_from()),
      save_checkpoint(std::bind_front(&Training::checkpoint, &run)),
      record_metrics(std::bind_front(&Training::measure, &run)) {
  if (run.has_teacher()) query_teacher = std::bind_front(&Training::ask_teacher, &run);
}

void TrainingSettings::declare(Params& p) {
  p.add("epochs", epoch_count,
        "Passes over the data. 0 trains until --time-limit or, without one, means 40 (more for a small set).")
      .range(0, 1e6)
      .per_training();
  p.add("batch_size", batch_size, "Samples in each step.").range(1, 4096).tunable();
  optimizer.declare(p);
  p.add("fine_tuning_rate", fine_tuning_rate_factor, "Factor on the learning rate when a model is fine-tuned.")
      .range(0, 10)
      .per_training();
  p.add("frozen_layers", frozen_layers, "Indices in `layers`, from 0, that fine-tuning does not change.").tunable();
  p.add("frozen_classes", frozen_class_count,
        "The number of leading outputs of the last layer that fine-tuning does not change.")
      .range(0, 1e6)
      .tunable();
  p.add("freeze_batch_norm", freezes_batch_norm,
        "Fine-tuning uses the stored means and variances of the batch norms, and does not update them.")
      .tunable();
  p.add("save_every", checkpoint_interval, "Seconds between the checkpoints that --resume continues from.")
      .range(0, 1e6)
      .per_training();
  p.add("checkpointing", memory.uses_checkpointing,
        "Recomputes most activations in the backward pass instead of saving them.")
      .tunable();
  p.add("mixed_precision", memory.uses_fp16, "Saves activations for the backward pass as FP16.").tunable();
}

Value train_network(const TrainingTask& task, const TrainingSettings& settings, const TrainingRun& run) {
  if (task.training.targets.empty()) throw Error("there is no usable training sample");
  return TrainingLoop(task, settings, run).run();
}

}  // namespace midad::neural
