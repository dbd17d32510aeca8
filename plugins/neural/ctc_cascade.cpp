// A cascade of two CTC networks: the small one scores every line, and the large one rescores the uncertain lines.
#include <chrono>
#include <format>
#include <midad/edit_distance.hpp>
#include <midad/extensions.hpp>
#include <midad/plugin.hpp>

#include "lib/ctc/best_path.hpp"
#include "lib/nn/model/recognizer.hpp"

namespace midad::neural {
namespace {

constexpr double default_threshold = 0.01, max_fitted_threshold = 0.02;

/// The expected character error rate of the greedy text, to first order: the probability of all single-frame changes
/// that alter the text, per character. A change that only shifts the alignment does not count.
double estimate_error_rate(const Grid<float>& frames) {
  const std::vector<int> best = find_best_labels(frames);
  double errors = 0;
  for (size_t frame = 0; frame < best.size(); ++frame) {
    const auto get_probability = [&](int label) { return std::exp(frames.at(label, static_cast<int>(frame))); };
    const int previous = frame > 0 ? best[frame - 1] : 0, current = best[frame];
    const int next = frame + 1 < best.size() ? best[frame + 1] : 0;
    const bool is_on_boundary = previous != next && (current == previous || current == next || current == 0);
    // Between two different runs, a frame may join either of them or be blank.
    errors += 1 - (is_on_boundary ? get_probability(0) + (previous != 0 ? get_probability(previous) : 0) +
                                        (next != 0 ? get_probability(next) : 0)
                                  : get_probability(current));
  }
  return errors / static_cast<double>(std::max<size_t>(collapse_labels(best).size(), 1));
}

class CtcCascade {
 public:
  static constexpr auto name = "ctc_cascade";
  static constexpr auto summary =
      "Scores each line with a small CTC network, and again with a large one if the small one is uncertain.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

  void declare(Params& p) {
    p.add("effort", effort_, "`fast` uses only the small network, `best` only the large one, and `balanced` both.",
          {"fast", "balanced", "best"})
        .tunable();
    p.add("threshold", threshold_,
          "With `balanced`, the large network reads a line if the small one expects more errors per character than "
          "this; -1 for the value that was fitted in validation.")
        .range(-1, 1000)
        .tunable();
    p.add("layers", large_layers_, "The large network, as docs/networks.md describes it.");
    p.add("small_layers", small_layers_, "The small network.");
    p.add("small_time", small_time_fraction_, "The fraction of --time-limit in which the small network trains.")
        .range(0.01, 0.99)
        .per_training();
    settings_.declare(p);
  }
  void prepare() {
    large_.configure(settings_, large_layers_);
    if (const Value failure = catching([&] { small_.configure(settings_, small_layers_); }))
      throw Error(std::format("\"small_layers\": {}", failure.text()));
  }

  Batch<Scores> operator()(const Batch<Image>& lines) const {
    if (effort_ == Effort::best) return large_.score_lines(lines);
    Batch<Scores> results = small_.score_lines(lines);
    if (effort_ == Effort::fast) return results;
    const double threshold = threshold_ < 0 ? fitted_threshold_ : threshold_;
    std::vector<size_t> uncertain_indices;
    std::vector<Image> uncertain_lines;
    for (size_t i = 0; i < lines.size(); ++i) {
      if (estimate_error_rate(results[i].log_probabilities) < threshold) continue;
      uncertain_indices.push_back(i);
      uncertain_lines.push_back(lines[i]);
    }
    const Batch<Scores> rescored = large_.score_lines(uncertain_lines);
    for (size_t i = 0; i < rescored.size(); ++i) results[uncertain_indices[i]] = rescored[i];
    return results;
  }

  /// A checkpoint holds the current network's "loop" state and, once that has finished, the "small" network.
  void fit(const Samples<Image>& training, const Samples<Image>& validation, const Training& run) {
    const auto start = std::chrono::steady_clock::now();
    const Value resume_state = run.resume_from();
    if (resume_state["small"]) {
      small_.load(State(resume_state["small"]));
    } else {
      small_.fit(training, validation, make_small_run(run));
      if (cancelled()) return;
    }
    State small_state;
    small_.save(small_state);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    TrainingRun large_run = run;
    // Fitting the threshold takes less than the 1% of the time that one validation may take.
    if (run.seconds() > 0) large_run.time_limit = std::max(0.99 * run.seconds() - elapsed.count(), 1e-3);
    large_run.resume_state = resume_state["small"] ? resume_state["loop"] : Value();
    large_run.save_checkpoint = [&](const Value& loop) {
      run.checkpoint(Record().set("loop", loop).set("small", small_state));
    };
    large_.fit(training, validation, large_run);
    if (cancelled()) return;
    State state;
    save(state);
    load(state);  // Both networks share one alphabet value again.
    if (validation.size() > 0) fit_threshold(validation);
  }

  void save(State& state) const {
    State small_state;
    small_.save(small_state);
    large_.save(state);
    state.set("small", small_state).set("threshold", fitted_threshold_);
  }
  void load(const State& state) {
    large_.load(state);
    small_.load(State(state.get<Value>("small")).set("alphabet", state.get<Value>("alphabet")));
    fitted_threshold_ = state.get<double>("threshold");
  }

  using Extensions = ExtensionList<AdaptationExtension, ExporterExtension, InspectorExtension>;
  void begin_adaptation() {
    effort_ = Effort::best;
    small_.begin_adaptation();
    large_.begin_adaptation();
  }
  Value export_model(std::string_view format) const {
    return (effort_ == Effort::fast ? small_ : large_).export_model(format);
  }
  bool convert(const Conversion& conversion) { return small_.convert(conversion) && large_.convert(conversion); }
  Value get_alphabet() const { return large_.get_alphabet(); }

 private:
  enum class Effort { fast, balanced, best };

  TrainingRun make_small_run(const Training& run) const {
    TrainingRun small_run = run;
    small_run.random = run.random().fork(5);
    small_run.time_limit *= small_time_fraction_;
    small_run.resume_state = run.resume_from()["loop"];
    small_run.save_checkpoint = [&](const Value& loop) { run.checkpoint(Record().set("loop", loop)); };
    small_run.record_metrics = [&](const Value& metrics) {
      Record renamed;
      for (size_t i = 0; i < metrics.size(); ++i)
        renamed.set(std::format("{}{}", metrics.name(i) == "epoch" ? "" : "small_", metrics.name(i)),
                    metrics.items()[i]);
      run.measure(renamed);
    };
    return small_run;
  }

  /// The highest threshold below which the large network would remove at most 2% of the small one's errors.
  void fit_threshold(const Samples<Image>& validation) {
    constexpr size_t max_line_count = 500;
    constexpr double tolerance = 0.02;
    struct Outcome {
      double estimate = 0, small_errors = 0, excess_errors = 0;
    };
    std::vector<Outcome> outcomes(std::min(validation.size(), max_line_count));
    parallel_for(outcomes.size(), [&](size_t i) {
      const Image line = validation.input(i);
      const Labels expected = large_.encode_text(validation.label(i));
      const auto count_errors = [&](const Scores& scores) {
        Labels decoded;
        for (const Emission& emission : collapse_labels(find_best_labels(scores.log_probabilities)))
          decoded.push_back(emission.label);
        return static_cast<double>(edit_distance(decoded, expected));
      };
      const Scores scores = small_.score_lines({&line, 1})[0];
      Outcome& outcome = outcomes[i] = {estimate_error_rate(scores.log_probabilities), count_errors(scores), 0};
      if (outcome.estimate < max_fitted_threshold)
        outcome.excess_errors = outcome.small_errors - count_errors(large_.score_lines({&line, 1})[0]);
    });
    std::ranges::sort(outcomes, {}, &Outcome::estimate);
    double allowed_errors = 0;
    for (const Outcome& outcome : outcomes) allowed_errors += tolerance * outcome.small_errors;
    fitted_threshold_ = max_fitted_threshold;
    for (const Outcome& outcome : outcomes) {
      allowed_errors -= outcome.excess_errors;
      if (allowed_errors < 0) fitted_threshold_ = std::clamp(outcome.estimate, 0.0, fitted_threshold_);
    }
    const auto uncertain_count =
        std::ranges::count_if(outcomes, [&](const Outcome& outcome) { return outcome.estimate >= fitted_threshold_; });
    log(std::format("At threshold {:.2g}, the large network reads {} of {} validation lines.", fitted_threshold_,
                    uncertain_count, outcomes.size()));
  }

  Effort effort_ = Effort::balanced;
  double threshold_ = -1, fitted_threshold_ = default_threshold, small_time_fraction_ = 0.1;
  Value large_layers_ = std::vector<Value>(), small_layers_ = std::vector<Value>();
  RecognizerSettings settings_;
  Recognizer small_, large_;
};

}  // namespace

MIDAD_PLUGIN(CtcCascade)

}  // namespace midad::neural
