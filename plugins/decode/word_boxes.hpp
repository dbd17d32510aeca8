// Computes word and character boxes from CTC frame indices.
#pragma once

#include <midad/types.hpp>

namespace midad {

struct AlignedCharacter {
  int frame;
  double confidence;
};

/// Returns the words of `text`, which is in logical order. `alignment` has an entry for each code point, in visual
/// order.
std::vector<Word> locate_words(const Scores& scores, std::u32string_view text,
                               std::span<const AlignedCharacter> alignment);

}  // namespace midad
