// Converts a decoder's labels to a reading with word confidences.
#pragma once

#include <midad/types.hpp>

#include "lib/ctc/best_path.hpp"

namespace midad {

/// The code point of each column, with 0 for the blank. Throws if the scores do not match their alphabet.
std::u32string get_label_characters(const Scores& scores);

/// The optional class for all characters outside the alphabet.
inline constexpr char32_t unknown_character = 0xFFFD;
/// "ﷺ". Corpora and lexicons write it as words, so language models and lexicons must not replace it.
inline constexpr char32_t honorific_ligature = 0xFDFA;
/// Whether `unknown_character` is the best class of a frame in [begin, end). `characters` is indexed by label.
bool has_unknown_character(const Grid<float>& frames, std::u32string_view characters, int begin, int end);

/// Returns the characters of the greedy path in visual order.
std::u32string decode_greedy_characters(const Scores& scores);

/// Returns the frame at which to split the scores between two consecutive emissions. Either may last several frames.
int find_boundary(const Grid<float>& frames, const Emission& left, const Emission& right);

/// A word of a path, with the space on each side of it.
struct WordSpan {
  size_t begin = 0, end = 0;                        ///< Indices in the path, including the spaces.
  size_t begin_character = 0, character_count = 0;  ///< Without the spaces.
  int begin_frame = 0, end_frame = 0;

  std::span<const Emission> get_emissions(std::span<const Emission> path) const {
    return path.subspan(begin_character, character_count);
  }
  /// Of the word and its spaces, over all their alignments.
  double compute_log_likelihood(const Grid<float>& frames, std::span<const Emission> path) const;
};
/// Returns the words in visual order. Adjacent spans overlap in the space between them.
std::vector<WordSpan> split_words(const Scores& scores, std::span<const Emission> path);

/// Returns the text in logical order and NFC, with single spaces.
std::u32string decode_text(const Scores& scores, std::span<const Emission> path);

/// The confidence of a word or line is its CTC probability, or 0 if it has an unknown character.
Reading make_path_reading(const Scores& scores, std::span<const Emission> path);
/// `confidences` has one entry for each emission: the confidence of its word.
Reading assemble_reading(const Scores& scores, std::span<const Emission> path, std::span<const double> confidences,
                         double line_confidence);

}  // namespace midad
