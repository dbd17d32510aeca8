// Decodes one line with its language model, and computes the features of each word's confidence.
#pragma once

#include "decode/languages.hpp"
#include "decode/search.hpp"

namespace midad {

/// Returns the network's expected number of frame errors per character.
double compute_uncertainty(const Scores& scores);

/// The line's greedy text, for detecting its language.
LanguageSample make_language_sample(const Scores& scores);

/// The input of the logistic model of a word's confidence.
struct WordFeatures {
  enum Index {
    bias,
    posterior_logit,  ///< Against competing hypotheses, under the network and the language model.
    network_logit,
    network_log_probability,
    language_score,  ///< The mean log-probability of its characters, relative to that of typical text.
    log_length,
    log_uncertainty,  ///< Of the line.
    is_code,
    is_punctuation,
    is_out_of_vocabulary,
    count
  };
  std::array<double, count> values{};
  WordSpan span;
  double max_confidence = 1;  ///< The probability that it has no unknown character; 0 if that class is best in a frame.
};

class LineDecoder {
 public:
  /// `sample` must be that of `scores`.
  LineDecoder(const Scores& scores, const LanguageSample& sample, const LanguageSet& set, const Language* language,
              bool unifies_variants, BeamSettings settings);

  /// The scores to which the paths refer, with the line's base direction.
  const Scores& get_scores() const { return scores_; }
  double get_uncertainty() const { return uncertainty_; }

  /// Returns the best path that preserves the greedy path's digits, codes, unknown characters and confident words.
  std::vector<Emission> find_best_path(FusionWeights fusion_weights) const;
  /// `best` first, and then the hypotheses of an unconstrained search that score less.
  std::vector<Hypothesis> find_alternatives(const std::vector<Emission>& best, FusionWeights fusion_weights) const;
  /// For each word of `path`, from the left.
  std::vector<WordFeatures> compute_word_features(std::span<const Emission> path, FusionWeights fusion_weights) const;

 private:
  /// Sets the search direction to the language's.
  Scores orient_frames(const Grid<float>& frames) const { return {frames, scores_.alphabet, is_rtl_}; }
  MixtureCursor make_cursor() const { return {set_, language_, is_upper_case_}; }
  std::u32string get_word_text(std::span<const Emission> path, const WordSpan& word) const;
  bool is_protected(const WordSpan& word) const;
  void constrain_frames(const std::vector<int>& best_labels);

  Scores scores_;
  const LanguageSet& set_;
  const Language* language_;
  BeamSettings settings_;
  std::u32string characters_;
  bool is_rtl_, is_upper_case_;
  double uncertainty_ = 0;
  std::vector<Emission> greedy_path_;
  std::optional<Grid<float>> constrained_frames_;  ///< Absent if every word is protected.
};

}  // namespace midad
