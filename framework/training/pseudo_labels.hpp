// The labels that `midad adapt` trains on: the words on which several readings of a line agree.
#pragma once

#include "training/dataset.hpp"

namespace midad {

/// U+FFFC. In a pseudo-label it stands for text that is not known.
inline constexpr char32_t wildcard = 0xFFFC;

/// The reading that is closest to the others, with a wildcard for each run of words that no other reading confirms.
/// Empty if less than a sixth of its characters remain.
std::string vote_on_words(const std::vector<std::string>& readings);

/// The last slot of a line view that holds a reading of one line by the stage in `recognizer`. Throws if there is none.
Slot find_line_reading(const Pipeline& line_view, Slot line_images, Slot recognizer);

/// Replaces the training set by unlabelled lines with their pseudo-labels. Each round starts at another line, and stops
/// when all are read or after `seconds`, unless that is 0.
void label_lines(Dataset& dataset, Slot reading, size_t round, size_t round_count, double seconds);

}  // namespace midad
