// Samples line texts from a corpus.
#pragma once

#include <filesystem>
#include <midad/random.hpp>
#include <set>

#include "synth/recipe.hpp"

namespace midad::synth {

inline constexpr std::u32string_view vowel_signs =
    U"\u064E\u064E\u064E\u064F\u064F\u0650\u0650\u0652\u0652\u0651\u064B\u064C\u064D";

class TextSampler {
 public:
  /// Paths are relative to `directory`.
  TextSampler(const Recipe& recipe, const std::filesystem::path& directory);

  /// Returns every character that a line may contain.
  std::set<char32_t> get_alphabet() const;
  /// Removes and reports the words with a character that fails `is_renderable`. Must precede `sample_line`.
  void restrict_alphabet(const std::function<bool(char32_t)>& is_renderable);

  std::u32string sample_line(Random& random) const;
  bool is_rtl() const { return is_rtl_; }

 private:
  std::u32string sample_words(Random& random) const;
  std::u32string substitute_letters(std::u32string word, Random& random) const;
  std::u32string sample_number(Random& random) const;
  void find_common_letters();

  const Recipe& recipe_;
  std::u32string text_, marks_, brackets_;
  std::vector<std::u32string_view> words_, vocabulary_;
  std::set<std::u32string, std::less<>> excluded_;
  std::array<std::u32string, 3> letters_;  ///< The common initial, medial and final letters.
  std::function<bool(char32_t)> is_renderable_;
  bool is_rtl_ = false;
};

}  // namespace midad::synth
