// Homoglyphs: characters with one shape and different code points in different languages or scripts.
#pragma once

#include <midad/types.hpp>
#include <midad/unicode.hpp>

#include "lib/ctc/best_path.hpp"

namespace midad {

inline bool is_digit(char32_t point) { return u_isdigit(static_cast<UChar32>(point)); }
inline bool is_upper_case(char32_t point) { return u_isupper(static_cast<UChar32>(point)); }
/// Any other character is returned unchanged.
inline char32_t to_ascii_digit(char32_t point) {
  return is_digit(point) ? U'0' + static_cast<char32_t>(u_charDigitValue(static_cast<UChar32>(point))) : point;
}

/// Whether `code` is in ISO 639-1.
bool is_language_code(std::string_view code);

/// Which code points a language uses for yeh, kaf and the Eastern digits.
enum class Orthography { none, arabic, persian };
Orthography get_orthography(std::string_view language);
/// The yeh or kaf of `orthography` that looks like `character`, or else `character`.
char32_t to_orthography(char32_t character, Orthography orthography);

/// Moves the probability of each homoglyph to the character that `orthography`, or the script of its word, requires.
/// `path` is the greedy path. Digits keep their values.
Grid<float> unify_variants(const Scores& scores, std::span<const Emission> path, Orthography orthography);

}  // namespace midad
