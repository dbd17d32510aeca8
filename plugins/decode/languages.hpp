// The n-gram models of a `language_model` stage: one for each language, and a domain model for untagged text.
#pragma once

#include "decode/packed_ngrams.hpp"
#include "decode/variants.hpp"
#include "decode/vocabulary.hpp"

namespace midad {

struct Language {
  std::string code;
  bool is_rtl = false;
  PackedNGrams ngrams;
  Vocabulary vocabulary = {};
};

/// A line's letters in reading order, without those of the other direction.
struct LanguageSample {
  std::u32string text;
  bool is_rtl = false;
  std::string_view requested_language = {};  ///< Applies if that language has the sample's direction.
};

class LanguageSet {
 public:
  LanguageSet() = default;
  explicit LanguageSet(const Value& state);
  void save(State& state, bool is_quantized) const;

  /// Returns the language of each line of a page, or null if no language has the line's direction. A line takes the
  /// page's language unless its text is far more probable in another. Throws if a requested language is missing.
  std::vector<const Language*> detect_languages(std::span<const LanguageSample> lines) const;

  /// Estimates a model of `lines`, and interpolates it with the existing one for `code`, which is empty for the domain
  /// model. The proportions maximise the likelihood of `validation_lines`.
  void add_text(const std::string& code, std::vector<std::u32string> lines, int order, size_t max_ngram_count,
                std::span<const std::u32string> validation_lines);
  /// Fits the domain model's interpolation weight.
  void fit_domain_weight(std::span<const std::u32string> validation_lines);

  bool empty() const { return languages_.empty() && domain_.empty(); }
  const NGrams& get_domain() const { return domain_; }
  const Vocabulary& get_domain_vocabulary() const { return domain_vocabulary_; }
  double get_domain_weight() const { return domain_weight_; }

 private:
  std::vector<Language> languages_;
  NGrams domain_;
  Vocabulary domain_vocabulary_;
  double domain_weight_ = 0.5;
};

/// Maps all digits to one symbol, so that a model can neither prefer a digit nor store a number.
inline char32_t mask_digit(char32_t character) { return is_digit(character) ? U'0' : character; }

/// Queries the interpolation of a language and the domain model, with the interface of NGrams. Its states are valid for
/// one line.
class MixtureCursor {
 public:
  /// `language` may be null. Set `swaps_case` for a line in upper case.
  MixtureCursor(const LanguageSet& set, const Language* language, bool swaps_case);

  bool empty() const { return !language_ && domain_.empty(); }
  static int get_start_state() { return 0; }
  NGrams::Prediction predict(int state, char32_t character) const;
  float get_end_log_probability(int state) const { return predict(state, U' ').log_probability; }
  /// Whether the word is in neither vocabulary, so that the character after it is penalised. False without a language.
  bool is_out_of_vocabulary(WordHash word) const;

 private:
  struct Contexts {
    PackedNGrams::Context language;
    int domain;
    WordHash word = {};
  };
  const Language* language_;
  const NGrams& domain_;
  const Vocabulary& domain_vocabulary_;
  float domain_weight_;
  bool swaps_case_;
  mutable std::vector<Contexts> states_;
};

}  // namespace midad
