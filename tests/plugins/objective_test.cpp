#include "lib/nn/training/objective.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "lib/nn/training/optimizer.hpp"

using namespace midad;
using namespace midad::neural;

namespace {

/// Random logits for one line.
struct LogitBatch {
  std::array<Size, 2> line_starts;
  Size class_count;
  std::vector<float> values;

  LogitBatch(Size frame_count, Size classes, Random& random)
      : line_starts{0, frame_count}, class_count(classes), values(static_cast<size_t>(frame_count * classes)) {
    std::ranges::generate(values, [&] { return random.uniform(-3, 3); });
  }
  Logits get_logits() { return {{{1, class_count}, line_starts, values.data()}, 0}; }
};

/// Sums the probability of every path that collapses to `labels`.
double enumerate_paths(const Logits& logits, const Labels& labels) {
  const Size class_count = logits.class_count;
  double total = 0;
  for (Size path = 0; path < std::lround(std::pow(class_count, logits.frame_count)); ++path) {
    Labels collapsed;
    double probability = 1;
    for (Size frame = 0, digits = path, previous = 0; frame < logits.frame_count; ++frame, digits /= class_count) {
      const Size label = digits % class_count;
      const float* row = logits.values + frame * class_count;
      probability *= std::exp(row[label]) / std::accumulate(row, row + class_count, 0.0,
                                                            [](double sum, float x) { return sum + std::exp(x); });
      if (label != 0 && label != previous) collapsed.push_back(static_cast<int>(label));
      previous = label;
    }
    if (collapsed == labels) total += probability;
  }
  return total;
}

void check_gradient(const Objective& objective, LogitBatch batch, const Labels& labels) {
  std::vector<float> gradient(batch.values.size()), unused = gradient;
  objective.compute_loss(batch.get_logits(), labels, gradient.data());
  const float step = 0.02F;
  for (size_t i = 0; i < gradient.size(); ++i) {
    batch.values[i] += step;
    const double upper_loss = objective.compute_loss(batch.get_logits(), labels, unused.data());
    batch.values[i] -= 2 * step;
    const double lower_loss = objective.compute_loss(batch.get_logits(), labels, unused.data());
    batch.values[i] += step;
    CHECK(std::abs(gradient[i] - (upper_loss - lower_loss) / (2 * step)) < 1e-3);
  }
}

}  // namespace

TEST_SUITE_BEGIN("neural");

TEST_CASE("CTC equals the enumeration of all paths") {
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    LogitBatch batch(1 + static_cast<Size>(random.below(6)), 3, random);
    Labels labels(random.below(5));
    for (int& label : labels) label = 1 + static_cast<int>(random.below(2));
    std::vector<float> gradient(batch.values.size(), 1);
    const double loss = ctc_objective.compute_loss(batch.get_logits(), labels, gradient.data()),
                 expected = enumerate_paths(batch.get_logits(), labels);
    CHECK((expected == 0) == (count_required_frames(labels) > batch.line_starts[1]));
    if (expected > 0) {
      CHECK(loss == doctest::Approx(-std::log(expected)).epsilon(1e-4));
    } else {
      CHECK(std::isinf(loss));
      CHECK(gradient == std::vector<float>(gradient.size(), 0));
    }
  }
}

TEST_CASE("a wildcard matches any frames") {
  Random random(3);
  LogitBatch batch(2, 3, random);
  std::vector<float> gradient(6);
  // The only alignment has the label on frame 0, and the wildcard on frame 1.
  const float* row = batch.values.data();
  const double probability = std::exp(row[2]) / (std::exp(row[0]) + std::exp(row[1]) + std::exp(row[2]));
  CHECK(ctc_objective.compute_loss(batch.get_logits(), Labels{2, -1}, gradient.data()) ==
        doctest::Approx(-std::log(probability)));
  for (const float value : std::span(gradient).last(3)) CHECK(std::abs(value) < 1e-6);
}

TEST_CASE("the losses pass a numerical gradient check") {
  Random random(2);
  check_gradient(ctc_objective, LogitBatch(20, 5, random), {1, 1, 4, 2, 3, 3, 1, 2, 4});
  check_gradient(ctc_objective, LogitBatch(20, 5, random), {-1, 1, 4, -1, 3, 3, -1});
  check_gradient(classification_objective, LogitBatch(3, 7, random), {4});
}

TEST_CASE("CTC stays finite on a long line whose blank logits dominate") {
  Random random(3);
  LogitBatch batch(2000, 4, random);
  for (size_t i = 0; i < batch.values.size(); i += 4) batch.values[i] = 200;
  std::vector<float> gradient(batch.values.size());
  CHECK(std::isfinite(ctc_objective.compute_loss(batch.get_logits(), Labels(600, 2), gradient.data())));
  CHECK(std::ranges::all_of(gradient, [](float value) { return std::abs(value) <= 1.001F; }));
}

TEST_CASE("each optimiser follows its published update rule") {
  using Method = OptimizerSettings::Method;
  for (const Method method : {Method::adamw, Method::adam, Method::rmsprop, Method::sgd}) {
    OptimizerSettings settings;
    settings.method = method;
    settings.max_gradient_norm = 1;
    Parameter parameter{"w", Parameter::Role::weight, {1}, {2}, {0}};
    Optimizer optimizer(settings, {&parameter});
    const double rate = 0.1, decay = settings.weight_decay;
    double w = 2, m = 0, v = 0, t = 0;
    for (const float gradient : {0.5F, -0.2F, 3.0F, 0.1F}) {
      parameter.gradient[0] = gradient;
      REQUIRE(optimizer.apply_gradients(rate));
      ++t;
      const double g = std::clamp<double>(gradient, -1, 1) + (method == Method::adam ? decay * w : 0);
      if (method != Method::adam) w -= rate * decay * w;
      m = method == Method::sgd ? 0.9 * m + g : 0.9 * m + 0.1 * g;
      v = 0.99 * v + 0.01 * g * g;
      const double adam_step = m / (1 - std::pow(0.9, t)) / std::sqrt(v / (1 - std::pow(0.99, t)));
      w -= rate * (method == Method::sgd ? m : method == Method::rmsprop ? g / std::sqrt(v) : adam_step);
      CHECK(parameter.values[0] == doctest::Approx(w).epsilon(1e-4));
    }
    parameter.gradient[0] = NAN;
    CHECK_FALSE(optimizer.apply_gradients(rate));
    CHECK(parameter.values[0] == doctest::Approx(w).epsilon(1e-4));
  }
}

TEST_CASE("the optimiser neither updates nor decays frozen columns") {
  Parameter parameter{"w", Parameter::Role::weight, {2, 3}, std::vector<float>(6, 2), std::vector<float>(6, 0.1F), 2};
  parameter.gradient[0] = NAN;
  REQUIRE(Optimizer({}, {&parameter}).apply_gradients(0.1));
  for (size_t i = 0; i < 6; ++i) CHECK(parameter.values[i] == doctest::Approx(i % 3 < 2 ? 2 : 1.89));
}

TEST_CASE("each schedule warms up, then decays to the final rate") {
  using Schedule = OptimizerSettings::Schedule;
  OptimizerSettings settings;
  settings.learning_rate = 1;
  settings.warmup_fraction = 0.2;
  for (const auto& [schedule, midpoint_rate] :
       {std::pair(Schedule::cosine, 0.505), {Schedule::step, 0.1}, {Schedule::exponential, 0.1}}) {
    settings.schedule = schedule;
    CHECK(settings.get_learning_rate(0.1) == doctest::Approx(0.5));
    CHECK(settings.get_learning_rate(0.2) == doctest::Approx(1));
    CHECK(settings.get_learning_rate(0.6) == doctest::Approx(midpoint_rate));
    CHECK(settings.get_learning_rate(1) == doctest::Approx(0.01));
  }
}

TEST_SUITE_END();
