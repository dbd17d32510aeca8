// Decodes a line under a regular expression.
#pragma once

#include <midad/types.hpp>

#include "decode/pattern_automaton.hpp"

namespace midad {

/// Returns `unconstrained` if its text matches, and otherwise the most probable text that does. The confidence falls
/// with that text's probability relative to the greedy text's. Returns an empty reading if no text can match.
Reading decode_pattern(const PatternAutomaton& automaton, const Scores& scores, const Reading& unconstrained);

}  // namespace midad
