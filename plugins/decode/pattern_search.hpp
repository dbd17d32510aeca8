// Searches CTC frames for the label sequences that an automaton accepts.
#pragma once

#include "decode/beam_search.hpp"
#include "decode/pattern_automaton.hpp"

namespace midad {

/// Returns the most probable alignment whose non-empty text `automaton` accepts, or an empty path if there is none.
/// `characters` is indexed by label. Viterbi search in O(frames * (transitions + classes * labels)), after Strauß,
/// Leifert, Grüning and Labahn (2016).
std::vector<Emission> find_best_match(const PatternAutomaton& automaton, const Grid<float>& frames,
                                      std::u32string_view characters);

/// Returns accepted texts by prefix beam search, which may miss all of them.
std::vector<Hypothesis> find_competing_matches(const PatternAutomaton& automaton, const Grid<float>& frames,
                                               std::u32string_view characters);

}  // namespace midad
