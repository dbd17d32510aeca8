// Beam search with a language model, and the parameters of the beam search decoders.
#pragma once

#include <midad/params.hpp>

#include "decode/beam_search.hpp"
#include "decode/transcript.hpp"
#include "lib/text/bidi.hpp"

namespace midad {

/// Shallow fusion: each character adds weight * (its log-probability + bonus) to a text's log-score.
struct FusionWeights {
  double weight = 0.3, bonus = 2;
  double min_log_probability = -HUGE_VAL;  ///< Lower bound of a character's log-probability.

  double score_character(double log_probability) const {
    return weight * (std::max(log_probability, min_log_probability) + bonus);
  }
};

/// `Model` has the query interface of NGrams.
template <class Model>
struct LanguageScorer {
  static constexpr bool is_constraint = false;
  const Model& model;
  FusionWeights fusion_weights;
  std::u32string characters;  ///< By label, and mirrored if the search runs from the right.
  int start_state = model.get_start_state();
  bool ends_line = true;

  LanguageScorer(const Model& language_model, FusionWeights settings, const Scores& scores)
      : model(language_model), fusion_weights(settings), characters(get_label_characters(scores)) {
    if (scores.right_to_left) std::ranges::transform(characters, characters.begin(), get_mirror_glyph);
  }

  Transition advance(int state, int label) const {
    const auto next = model.predict(state, characters[static_cast<size_t>(label)]);
    return {next.state, std::exp(fusion_weights.score_character(next.log_probability))};
  }
  double get_final_factor(int state) const {
    return ends_line ? std::exp(fusion_weights.weight * model.get_end_log_probability(state)) : 1;
  }
  double compute_log_factor(std::u32string_view text) const {
    double sum = 0;
    int state = start_state;
    for (const char32_t character : text) {
      const auto next = model.predict(state, character);
      sum += fusion_weights.score_character(next.log_probability);
      state = next.state;
    }
    return sum + std::log(get_final_factor(state));
  }
};

/// Returns the hypotheses for a line, best first.
template <class Model>
std::vector<Hypothesis> search_line(const Scores& scores, const Model& model, FusionWeights fusion_weights,
                                    BeamSettings settings) {
  if (model.empty() || fusion_weights.weight == 0)
    return BeamSearch(UniformScorer(), settings).run(scores.log_probabilities, scores.right_to_left);
  const LanguageScorer scorer(model, fusion_weights, scores);
  std::vector<Hypothesis> hypotheses = BeamSearch(scorer, settings).run(scores.log_probabilities, scores.right_to_left);
  if (!scores.right_to_left || hypotheses.size() < 2) return hypotheses;
  // A right-to-left search sees numbers, Latin words and marks reversed, so rescore in logical order.
  for (Hypothesis& hypothesis : hypotheses) {
    std::u32string search_order_text;
    for (auto emission = hypothesis.path.rbegin(); emission != hypothesis.path.rend(); ++emission)
      search_order_text += scorer.characters[static_cast<size_t>(emission->label)];
    if (std::ranges::all_of(search_order_text,
                            [](char32_t character) { return character == U' ' || is_right_to_left(character); }))
      continue;
    hypothesis.log_score +=
        scorer.compute_log_factor(decode_text(scores, hypothesis.path)) - scorer.compute_log_factor(search_order_text);
  }
  std::ranges::stable_sort(hypotheses, std::greater(), &Hypothesis::log_score);
  return hypotheses;
}

struct SearchOptions {
  BeamSettings beam;
  int candidate_count = 1;

  void declare(Params& p);
  /// Returns the reading of the best hypothesis, with candidates if `candidate_count` > 1.
  Reading make_reading(const Scores& scores, const std::vector<Hypothesis>& hypotheses) const;
};

}  // namespace midad
