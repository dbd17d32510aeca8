// Joins a paragraph's large initial letter to its first word.
#pragma once

#include <midad/types.hpp>

namespace midad {

/// `readings` are placed, and run in about the same direction. A drop capital is a line of one letter that directly
/// precedes at least two smaller lines. It is removed, and its letter is prepended to the first of those.
void join_drop_capitals(std::vector<Reading>& readings);

}  // namespace midad
