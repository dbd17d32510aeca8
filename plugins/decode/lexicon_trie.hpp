// Lexicon entries as label sequences in reading order.
#pragma once

#include <string>

#include "decode/beam_search.hpp"

namespace midad {

/// Trie over lexicon entries. Constrains beam search to complete entries.
class LexiconTrie {
 public:
  explicit LexiconTrie(std::vector<std::u32string> sequences);

  static constexpr bool is_constraint = true;
  int start_state = 0;
  Transition advance(int state, int label) const;
  double get_final_factor(int state) const { return get_terminal_indices(state).empty() ? 0 : 1; }
  /// Returns the indices of the sequences that end in `state`.
  std::span<const uint32_t> get_terminal_indices(int state) const;

  struct Match {
    int state;
    std::vector<Emission> labels;  ///< From left to right, without their frames.
  };
  /// Returns up to `count` sequences with the most probable alignments, within `margin` of the best. Exact branch and
  /// bound: the cost of a prefix bounds that of its completions.
  std::vector<Match> find_best_matches(const Grid<float>& frames, bool is_rtl, size_t count, float margin) const;

 private:
  class Search;
  struct Node {
    int label;
    uint32_t begin, end;  ///< The range of `sorted_indices_` with this prefix; sequences that end here come first.
    uint32_t terminal_count = 0, first_child = 0, child_count = 0;
  };
  std::vector<uint32_t> sorted_indices_;
  std::vector<Node> nodes_;
};

}  // namespace midad
