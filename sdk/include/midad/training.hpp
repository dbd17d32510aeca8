// What a trainable stage's `fit` receives. Valid only during that call.
#pragma once

#include <midad/random.hpp>
#include <midad/services.hpp>
#include <optional>

namespace midad {

/// Labelled samples, as they reach the stage's first port. Safe to read from several threads.
template <class Input>
class Samples {
 public:
  struct Sample {
    Input input;
    std::string label;
  };

  Samples(const midad_training& training, midad_sample_set set) : training_(training), set_(set) {}

  size_t size() const { return training_.counts[set_]; }
  /// The value of each port; nothing if an earlier stage found nothing in this sample.
  /// Epoch 0 is the sample itself, and each later epoch is augmented differently.
  Value ports(size_t index, uint32_t epoch = 0) const {
    return Value::adopt(training_.inputs(training_.context, set_, index, epoch)).checked();
  }
  /// Falls back to epoch 0 if the augmented sample is rejected.
  Input input(size_t index, uint32_t epoch = 0) const {
    Value values = ports(index, epoch);
    if (!values && epoch > 0) values = ports(index);
    if (!values) throw Error(name(index) + ": an earlier stage found nothing in this sample");
    return values.items()[0].as<Input>();
  }
  Value truth(size_t index) const { return Value::adopt(training_.truth(training_.context, set_, index)); }
  std::string label(size_t index) const { return std::string(truth(index)["text"].text()); }
  std::string name(size_t index) const { return std::string(truth(index)["name"].text()); }

  /// All samples of one epoch, computed in parallel.
  std::vector<Sample> all(uint32_t epoch = 0) const {
    std::vector<std::optional<Input>> inputs(size());
    parallel_for(size(), [&](size_t i) { inputs[i] = input(i, epoch); });
    std::vector<Sample> samples;
    samples.reserve(size());
    for (size_t i = 0; i < size(); ++i) samples.push_back({std::move(inputs[i]).value(), label(i)});
    return samples;
  }

 private:
  const midad_training& training_;
  midad_sample_set set_;
};

/// Services for iterative training.
class Training {
 public:
  explicit Training(const midad_training& training) : training_(training) {}

  Random random() const { return Random(training_.seed); }
  /// The time limit of `fit`; 0 if there is none.
  double seconds() const { return training_.seconds; }
  /// The last checkpoint if this run resumes, or else nothing.
  Value resume_from() const { return Value::share(training_.resume_from); }
  void checkpoint(const Value& state) const {
    Value::adopt(training_.checkpoint(training_.context, state.raw())).checked();
  }
  /// Adds a point to the learning curves: a record of numbers with an "epoch".
  void measure(const Value& metrics) const { training_.measure(training_.context, metrics.raw()); }

  /// Whether the user named a model to learn from, which has a stage of this kind.
  bool has_teacher() const { return training_.size > offsetof(midad_training, teacher) && training_.teacher; }
  /// That stage's output for a list with a value for each port. It may be an error.
  Value ask_teacher(const Value& inputs) const {
    return Value::adopt(training_.teacher(training_.context, inputs.raw()));
  }

 private:
  const midad_training& training_;
};

}  // namespace midad
