// Removes dotted leaders and fill-in blanks from a line's text.
#pragma once

#include <midad/types.hpp>

namespace midad {

/// Replaces each sequence of at least five dots or underscores, with or without spaces between them, by one space.
/// Words are split accordingly. An ellipsis is kept.
void remove_leaders(Reading& reading);

}  // namespace midad
