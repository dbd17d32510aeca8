// Carries the boxes and confidences of a line's words over to its edited text.
#pragma once

#include <midad/types.hpp>
#include <optional>

namespace midad {

std::vector<std::string> split_at_spaces(std::string_view text);

/// For each of `texts`, the index of the word that it continues: an equal one in their longest common subsequence, or
/// else one at the same position between two such words.
std::vector<std::optional<size_t>> match_words(std::span<const Word> words, std::span<const std::string> texts);

/// A word for each of `texts`. An unchanged one keeps its box and confidence. The others have the confidence 1, and
/// divide the box of the words that they replace, or else the gap that they fill within `line_box`.
std::vector<Word> align_words(std::span<const Word> words, std::span<const std::string> texts, const Box& line_box);

}  // namespace midad
