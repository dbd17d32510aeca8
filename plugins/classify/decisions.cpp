// Voting and rejection.
#include <midad/plugin.hpp>
#include <ranges>

#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

struct Vote {
  static constexpr auto name = "vote";
  static constexpr auto summary =
      "Sums several readings' weighted scores for each text. Rejected readings are ignored; if all are rejected, so is "
      "the result.";
  std::vector<double> weights;

  void declare(Params& p) { p.add("weights", weights, "One for each input; equal if empty.").tunable(); }
  void prepare() const {
    if (!weights.empty() && !(std::ranges::min(weights) > 0)) throw Error("\"weights\" must be above 0");
  }

  Reading operator()(const Many<Reading>& readings) const {
    if (!weights.empty() && weights.size() != readings.size())
      throw Error("\"weights\" needs one number for each input");
    const auto get_weight = [&](size_t i) { return weights.empty() ? 1 : weights[i]; };
    const bool are_all_rejected = std::ranges::all_of(readings, &Reading::rejected);
    ClassTable texts;
    std::vector<double> scores;
    double total_weight = 0;
    for (size_t i = 0; i < readings.size(); ++i) {
      const Reading& reading = readings[i];
      total_weight += get_weight(i);
      if (reading.rejected && !are_all_rejected) continue;
      for (const Candidate& candidate : reading.candidates.empty()
                                            ? std::vector<Candidate>{{reading.text, reading.confidence}}
                                            : reading.candidates) {
        const auto index = static_cast<size_t>(texts.add(candidate.text));
        scores.resize(texts.size());
        scores[index] += get_weight(i) * candidate.score;
      }
    }
    for (double& score : scores) score /= total_weight;
    Reading result = rank_classes(texts.get_names(), scores);
    result.rejected = are_all_rejected;
    for (const Reading& reading : readings | std::views::reverse) result.unknown_fields.update(reading.unknown_fields);
    return result;
  }
};

class Reject {
 public:
  static constexpr auto name = "reject";
  static constexpr auto summary = "Rejects readings below a confidence threshold that is fitted on the validation set.";
  static constexpr uint32_t flags = MIDAD_CALIBRATES;

  void declare(Params& p) {
    p.add("error_percent", error_percent_, "Maximum rate of accepted errors, in per cent of all validation items.")
        .range(0, 100)
        .tunable();
    p.add("doubt_percent", doubt_percent_,
          "Also rejects this percentage of the validation items, the least confident. Most out-of-vocabulary words "
          "score below them.")
        .range(0, 100)
        .tunable();
    p.add("threshold", min_threshold_, "Also rejects any confidence below this value.").range(0, 1).tunable();
    p.add("empty", rejects_empty_, "Rejects a reading without text; if false, a blank image gives an empty text.")
        .tunable();
  }

  Reading operator()(Reading reading) const {
    reading.rejected |= reading.text.empty() ? rejects_empty_ : static_cast<float>(reading.confidence) < threshold_;
    return reading;
  }

  /// Stores the validation confidences, so that the rates can change without the data.
  void fit(const Samples<Reading>&, const Samples<Reading>& validation) {
    correct_confidences_.clear();
    error_confidences_.clear();
    for (const auto& [reading, label] : validation.all()) {
      (reading.text == label ? correct_confidences_ : error_confidences_)
          .push_back(reading.rejected ? -1 : static_cast<float>(reading.confidence));
    }
    choose_threshold();
  }

  void save(State& state) const { state.set("right", correct_confidences_).set("wrong", error_confidences_); }
  void load(const State& state) {
    correct_confidences_ = state.get<std::vector<float>>("right");
    error_confidences_ = state.get<std::vector<float>>("wrong");
    choose_threshold();
  }

 private:
  void choose_threshold() {
    std::vector<float> confidences = correct_confidences_;
    confidences.append_range(error_confidences_);
    if (confidences.empty() && (error_percent_ < 100 || doubt_percent_ > 0))
      throw Error("the threshold needs validation data; train with --val");
    std::ranges::sort(confidences);
    std::ranges::sort(error_confidences_, std::greater());
    const auto percent_to_count = [&](double percent) {
      return static_cast<size_t>(percent / 100 * static_cast<double>(confidences.size()) + 1e-9);
    };
    const size_t max_error_count = percent_to_count(error_percent_),
                 min_rejected_count = percent_to_count(doubt_percent_);
    threshold_ = static_cast<float>(min_threshold_);
    if (max_error_count < error_confidences_.size())
      threshold_ = std::max(threshold_, std::nextafter(error_confidences_[max_error_count], 2.0F));
    if (min_rejected_count > 0)
      threshold_ = std::max(threshold_, std::nextafter(confidences[min_rejected_count - 1], 2.0F));
  }

  double error_percent_ = 100, doubt_percent_ = 0, min_threshold_ = 0;
  std::vector<float> correct_confidences_, error_confidences_;  ///< Of the validation items.
  float threshold_ = 0;
  bool rejects_empty_ = true;
};

}  // namespace

MIDAD_PLUGIN(Vote, Reject)

}  // namespace midad
