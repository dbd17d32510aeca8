#include "decode/variants.hpp"

#include <unicode/uloc.h>

#include "decode/frames.hpp"
#include "decode/transcript.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

/// Merges columns of the frames, with copy on write.
class ColumnMerger {
 public:
  explicit ColumnMerger(const Scores& scores)
      : characters_(get_label_characters(scores)), frames_(scores.log_probabilities) {}

  /// In each frame of [begin, end), moves the probability of `source` to the most probable of `targets`.
  void merge(char32_t source, std::u32string_view targets, int begin, int end) {
    constexpr float min_log_probability = -10;
    const size_t column = characters_.find(source);
    std::vector<size_t> target_columns;
    for (const char32_t target : targets) {
      if (characters_.contains(target)) target_columns.push_back(characters_.find(target));
    }
    if (column == std::u32string::npos || target_columns.empty()) return;
    for (int frame = begin; frame < end; ++frame) {
      if (frames_.row(frame)[column] < min_log_probability) continue;
      if (!std::exchange(is_copy_, true)) frames_ = copy_frames(frames_);
      float* const row = frames_.row(frame);
      float& sum = row[std::ranges::max(target_columns, {}, [&](size_t target) { return row[target]; })];
      sum = std::log(std::exp(sum) + std::exp(std::exchange(row[column], -HUGE_VALF)));
    }
  }
  void merge(char32_t source, std::u32string_view targets) { merge(source, targets, 0, frames_.height()); }

  char32_t get_character(const Emission& emission) const { return characters_[static_cast<size_t>(emission.label)]; }
  const Grid<float>& get_frames() const { return frames_; }

 private:
  std::u32string characters_;
  Grid<float> frames_;
  bool is_copy_ = false;
};

/// Only 4, 5 and 6 differ in shape between the two sets. If the line has none of them, `orthography` selects the set.
void unify_digits(ColumnMerger& merger, std::span<const Emission> path, Orthography orthography) {
  int persian_vote_margin = 0;
  for (const Emission& emission : path) {
    const char32_t character = merger.get_character(emission);
    persian_vote_margin += (character >= U'۴' && character <= U'۶') - (character >= U'٤' && character <= U'٦');
  }
  const bool is_persian = persian_vote_margin == 0 ? orthography == Orthography::persian : persian_vote_margin > 0;
  for (char32_t value = 0; value < 10; ++value) {
    const char32_t target = (is_persian ? U'۰' : U'٠') + value;
    merger.merge((is_persian ? U'٠' : U'۰') + value, {&target, 1});
  }
}

/// Replaces a single homoglyph of one script, such as alef for "l", in a word of the other script.
void unify_script(ColumnMerger& merger, std::span<const Emission> path, const WordSpan& word) {
  int ltr_count = 0, rtl_count = 0;
  for (const Emission& emission : word.get_emissions(path)) {
    const char32_t character = merger.get_character(emission);
    if (is_letter(character)) ++(is_right_to_left(character) ? rtl_count : ltr_count);
  }
  if (rtl_count == 1 && ltr_count > 1) {
    merger.merge(U'ا', U"lI", word.begin_frame, word.end_frame);
    merger.merge(U'ه', U"oO", word.begin_frame, word.end_frame);
  } else if (ltr_count == 1 && rtl_count > 1) {
    for (const char32_t alef_homoglyph : {U'l', U'I'})
      merger.merge(alef_homoglyph, U"ا", word.begin_frame, word.end_frame);
    for (const char32_t heh_homoglyph : {U'o', U'O'})
      merger.merge(heh_homoglyph, U"ه", word.begin_frame, word.end_frame);
  }
}

}  // namespace

bool is_language_code(std::string_view code) {
  for (const char* const* iso_code = uloc_getISOLanguages(); *iso_code; ++iso_code) {
    if (code == *iso_code) return code.size() == 2;
  }
  return false;
}

Orthography get_orthography(std::string_view language) {
  if (language == "fa" || language == "ur") return Orthography::persian;
  return language == "ar" ? Orthography::arabic : Orthography::none;
}

char32_t to_orthography(char32_t character, Orthography orthography) {
  if (orthography == Orthography::persian)
    return character == U'ي' || character == U'ى' ? U'ی' : character == U'ك' ? U'ک' : character;
  if (orthography == Orthography::arabic) return character == U'ی' ? U'ي' : character == U'ک' ? U'ك' : character;
  return character;
}

Grid<float> unify_variants(const Scores& scores, std::span<const Emission> path, Orthography orthography) {
  ColumnMerger merger(scores);
  if (orthography == Orthography::persian) {
    merger.merge(U'ي', U"ی");
    merger.merge(U'ى', U"ی");
    merger.merge(U'ك', U"ک");
  } else if (orthography == Orthography::arabic) {
    merger.merge(U'ی', U"يى");
    merger.merge(U'ک', U"ك");
  }
  if (orthography != Orthography::none) unify_digits(merger, path, orthography);
  for (const WordSpan& word : split_words(scores, path)) unify_script(merger, path, word);
  return merger.get_frames();
}

}  // namespace midad
