#include "decode/pattern_search.hpp"

#include <map>

namespace midad {
namespace {

/// Each frame considers the three most probable labels of a class, since the previous and the next label exclude at
/// most two.
constexpr size_t label_count_per_class = 3;

/// The best partial alignment that ends in `label`, which is 0 for the blank.
struct Token {
  float log_probability = -HUGE_VALF;
  int label = 0;
  uint32_t trace = 0;
};

/// The two best tokens with different labels, since a label cannot follow itself without a blank.
struct BestTokens {
  Token first, second;

  void add(const Token& token) {
    if (token.log_probability > first.log_probability) {
      if (token.label != first.label) second = first;
      first = token;
    } else if (token.label != first.label && token.log_probability > second.log_probability) {
      second = token;
    }
  }
  const Token& get_predecessor(int label) const { return first.label != label ? first : second; }
};

class ViterbiSearch {
 public:
  ViterbiSearch(const PatternAutomaton& automaton, std::u32string_view characters)
      : states_(automaton.get_states()), tokens_(states_.size()), incoming_(states_.size()) {
    for (const icu::UnicodeSet& character_class : automaton.get_classes()) {
      std::vector<int>& labels = class_labels_.emplace_back();
      for (size_t label = 1; label < characters.size(); ++label) {
        if (character_class.contains(static_cast<UChar32>(characters[label])))
          labels.push_back(static_cast<int>(label));
      }
    }
    tokens_[0][0].log_probability = 0;
  }

  void advance(const float* row, int frame) {
    for (std::vector<int>& labels : class_labels_) {
      const auto count = static_cast<ptrdiff_t>(std::min(labels.size(), label_count_per_class));
      std::ranges::partial_sort(labels, labels.begin() + count, {},
                                [&](int label) { return std::pair(-row[label], label); });
    }
    std::ranges::fill(incoming_, BestTokens());
    for (size_t state = 0; state < states_.size(); ++state) {
      const BestTokens best = find_best_tokens(state);
      if (best.first.log_probability == -HUGE_VALF) continue;
      for (const size_t successor : states_[state].successors) {
        incoming_[successor].add(best.first);
        incoming_[successor].add(best.second);
      }
    }
    for (size_t state = 0; state < states_.size(); ++state) update_tokens(state, row, frame);
  }

  std::vector<Emission> get_best_path() const {
    BestTokens best;
    for (size_t state = 1; state < states_.size(); ++state) {
      if (states_[state].is_final) best.add(find_best_tokens(state).first);
    }
    std::vector<Emission> path;
    for (uint32_t index = best.first.trace; index != 0; index = traces_[index].previous)
      path.push_back(traces_[index].emission);
    std::ranges::reverse(path);
    return path;
  }

 private:
  struct Trace {
    uint32_t previous;
    Emission emission;
  };
  using StateTokens = std::array<Token, 1 + label_count_per_class>;  ///< The blank's comes first.

  BestTokens find_best_tokens(size_t state) const {
    BestTokens best;
    for (const Token& token : tokens_[state]) best.add(token);
    return best;
  }

  void update_tokens(size_t state, const float* row, int frame) {
    const Token best = find_best_tokens(state).first;
    StateTokens updated{Token{best.log_probability + row[0], 0, best.trace}};
    const std::span labels = state == 0 ? std::span<int>() : class_labels_[states_[state].class_index];
    for (size_t i = 0; i < std::min(labels.size(), label_count_per_class); ++i) {
      const int label = labels[i];
      const auto repeated = std::ranges::find(tokens_[state], label, &Token::label);
      Token token = repeated != tokens_[state].end() ? *repeated : Token();
      if (const Token& predecessor = incoming_[state].get_predecessor(label);
          predecessor.log_probability > token.log_probability) {
        token = {predecessor.log_probability, label, static_cast<uint32_t>(traces_.size())};
        traces_.push_back({predecessor.trace, {label, frame}});
      }
      updated[i + 1] = {token.log_probability + row[label], label, token.trace};
    }
    tokens_[state] = updated;
  }

  const std::vector<PatternAutomaton::State>& states_;
  std::vector<std::vector<int>> class_labels_;
  std::vector<StateTokens> tokens_;
  std::vector<BestTokens> incoming_;
  std::vector<Trace> traces_{1};
};

/// Constrains beam search by a lazy subset construction, which creates only the states that the beam visits.
class PatternConstraint {
 public:
  static constexpr bool is_constraint = true;
  static constexpr int start_state = 0;

  PatternConstraint(const PatternAutomaton& automaton, std::u32string_view characters)
      : automaton_(automaton), characters_(characters) {
    add_state({0});
  }

  Transition advance(int state, int label) const {
    const auto [entry, is_new] = transitions_.try_emplace({state, label});
    if (!is_new) return entry->second;
    auto successors = automaton_.advance(get_state_set(state), characters_[static_cast<size_t>(label)]);
    return entry->second = successors.empty() ? Transition{0, 0} : Transition{add_state(std::move(successors)), 1};
  }
  double get_final_factor(int state) const { return automaton_.has_final_state(get_state_set(state)) ? 1 : 0; }

 private:
  const PatternAutomaton::StateSet& get_state_set(int state) const { return *state_sets_[static_cast<size_t>(state)]; }
  int add_state(PatternAutomaton::StateSet states) const {
    const auto [entry, is_new] = state_indices_.try_emplace(std::move(states), state_sets_.size());
    if (is_new) state_sets_.push_back(&entry->first);
    return entry->second;
  }

  const PatternAutomaton& automaton_;
  std::u32string_view characters_;
  mutable std::map<PatternAutomaton::StateSet, int> state_indices_;
  mutable std::vector<const PatternAutomaton::StateSet*> state_sets_;
  mutable std::map<std::pair<int, int>, Transition> transitions_;
};

}  // namespace

std::vector<Emission> find_best_match(const PatternAutomaton& automaton, const Grid<float>& frames,
                                      std::u32string_view characters) {
  ViterbiSearch search(automaton, characters);
  for (int frame = 0; frame < frames.height(); ++frame) search.advance(frames.row(frame), frame);
  return search.get_best_path();
}

std::vector<Hypothesis> find_competing_matches(const PatternAutomaton& automaton, const Grid<float>& frames,
                                               std::u32string_view characters) {
  return BeamSearch(PatternConstraint(automaton, characters), {32, 12}).run(frames, false);
}

}  // namespace midad
