// Platt scaling: a logistic map from a decoder's confidence to its accuracy.
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>

#include "lib/classification/logistic.hpp"

namespace midad {
namespace {

/// Its weights are the slope and offset of the log-odds.
struct PlattCurve : LogisticModel<2> {
  PlattCurve() : LogisticModel{{1, 0}} {}

  static Vector make_features(double confidence) {
    return {std::log(std::max(confidence, 1e-30) / std::max(1 - confidence, 1e-6)), 1};
  }
  /// A confidence of 0 marks an unknown character or no reading, and stays 0.
  double operator()(double confidence) const { return confidence > 0 ? predict(make_features(confidence)) : 0; }

  /// The prior is the identity.
  void fit(const std::vector<Example>& examples) {
    weights = {1, 0};
    LogisticModel::fit(examples, {2, 0.5});
    weights[0] = std::max(weights[0], 0.01);  // Keeps the map increasing.
  }
};

class Calibrate {
 public:
  static constexpr auto name = "calibrate";
  static constexpr auto summary =
      "Calibrates the confidence of a reading and of its words to their accuracy on the validation set.";
  static constexpr uint32_t flags = MIDAD_CALIBRATES | MIDAD_FINE_TUNES;

  Reading operator()(Reading reading) const {
    if (!reading.text.empty()) reading.confidence = line_curve_(reading.confidence);
    for (Word& word : reading.words)
      word.confidence = reading.words.size() == 1 ? reading.confidence : word_curve_(word.confidence);
    return reading;
  }

  void fit(const Samples<Reading>&, const Samples<Reading>& validation) {
    std::vector<PlattCurve::Example> line_examples, word_examples;
    // Labels may be folded, or follow another convention for digits and quotes than the reading.
    const auto fold_text = [](const std::string& text) { return fold_conventions(code_points(text)); };
    for (const auto& [reading, label] : validation.all()) {
      const std::u32string truth = fold_text(label);
      if (!reading.text.empty() && reading.confidence > 0)
        line_examples.push_back({PlattCurve::make_features(reading.confidence), fold_text(reading.text) == truth});
      const auto label_words = words_of(truth);
      for (const Word& word : reading.words) {
        if (word.confidence > 0)
          word_examples.push_back(
              {PlattCurve::make_features(word.confidence), std::ranges::contains(label_words, fold_text(word.text))});
      }
    }
    line_curve_.fit(line_examples);
    word_curve_.fit(word_examples);
  }

  void save(State& state) const {
    state.set("curves", std::vector<double>{line_curve_.weights[0], line_curve_.weights[1], word_curve_.weights[0],
                                            word_curve_.weights[1]});
  }
  void load(const State& state) {
    const auto parameters = state.get<std::vector<double>>("curves");
    if (parameters.size() != 4 || !Eigen::Vector4d(parameters.data()).allFinite())
      throw Error("the stored curves are corrupt");
    line_curve_.weights = {parameters[0], parameters[1]};
    word_curve_.weights = {parameters[2], parameters[3]};
  }

 private:
  PlattCurve line_curve_, word_curve_;
};

}  // namespace

MIDAD_PLUGIN(Calibrate)

}  // namespace midad
