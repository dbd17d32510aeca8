// Compiles a regular expression to its position (Glushkov) automaton.
#pragma once

#include <unicode/uniset.h>

#include <string_view>
#include <vector>

namespace midad {

/// A nondeterministic automaton without epsilon transitions. Each transition into a state consumes one character of
/// that state's class.
class PatternAutomaton {
 public:
  /// An atom is a character, a class or a group, and counts once for each copy that a counted repetition makes.
  static constexpr size_t max_atom_count = 1000, max_transition_count = 20'000, max_nesting_depth = 50;

  struct State {
    size_t class_index = 0;  ///< In `get_classes()`. Unused in state 0, the initial state.
    std::vector<size_t> successors = {};
    bool is_final = false;
  };
  using StateSet = std::vector<size_t>;

  /// docs/decoding.md gives the syntax. Throws for an invalid pattern, with the position of the error.
  explicit PatternAutomaton(std::string_view pattern);

  const std::vector<State>& get_states() const { return states_; }
  const std::vector<icu::UnicodeSet>& get_classes() const { return classes_; }

  /// Returns the sorted successors of `states` that consume `character`.
  StateSet advance(const StateSet& states, char32_t character) const;
  bool has_final_state(const StateSet& states) const;
  /// Whether all of `text` matches.
  bool matches(std::u32string_view text) const;

 private:
  class Parser;
  std::vector<State> states_{1};
  std::vector<icu::UnicodeSet> classes_;
};

}  // namespace midad
