#include "decode/lexicon_trie.hpp"

#include <map>
#include <numeric>

namespace midad {

LexiconTrie::LexiconTrie(std::vector<std::u32string> sequences) : sorted_indices_(sequences.size()) {
  std::iota(sorted_indices_.begin(), sorted_indices_.end(), 0U);
  std::ranges::stable_sort(sorted_indices_, {}, [&](uint32_t index) { return std::u32string_view(sequences[index]); });
  nodes_.push_back({0, 0, static_cast<uint32_t>(sorted_indices_.size())});
  for (size_t depth = 0, parent = 0; parent < nodes_.size(); ++depth) {
    for (const size_t level_end = nodes_.size(); parent < level_end; ++parent) {
      Node node = nodes_[parent];
      uint32_t index = node.begin;
      while (index < node.end && sequences[sorted_indices_[index]].size() == depth) ++index;
      node.terminal_count = depth == 0 ? 0 : index - node.begin;
      node.first_child = static_cast<uint32_t>(nodes_.size());
      for (; index < node.end; ++index) {
        const auto label = static_cast<int>(sequences[sorted_indices_[index]][depth]);
        if (node.child_count == 0 || nodes_.back().label != label) {
          nodes_.push_back({label, index, index});
          ++node.child_count;
        }
        ++nodes_.back().end;
      }
      nodes_[parent] = node;
    }
  }
}

Transition LexiconTrie::advance(int state, int label) const {
  const Node& parent = nodes_[static_cast<size_t>(state)];
  const auto children = std::span(nodes_).subspan(parent.first_child, parent.child_count);
  const auto found = std::ranges::lower_bound(children, label, {}, &Node::label);
  if (found == children.end() || found->label != label) return {0, 0};
  return {static_cast<int>(&*found - nodes_.data()), 1};
}

class LexiconTrie::Search {
 public:
  Search(const LexiconTrie& trie, const Grid<float>& frames, bool is_rtl, size_t count, float margin)
      : trie_(trie),
        step_count_(static_cast<size_t>(frames.height())),
        max_match_count_(count),
        margin_(margin),
        costs_(frames.size()) {
    for (size_t step = 0; step < step_count_; ++step) {
      const std::span row(frames.row(static_cast<int>(is_rtl ? step_count_ - 1 - step : step)),
                          static_cast<size_t>(frames.width()));
      const float best = std::ranges::max(row);
      for (size_t label = 0; label < row.size(); ++label) costs_[label * step_count_ + step] = best - row[label];
    }
    std::vector<Cost> root_costs(step_count_ + 1, {HUGE_VALF, 0});
    for (size_t step = 0; step < step_count_; ++step)
      root_costs[step + 1].blank = root_costs[step].blank + costs_[step];
    visit(trie.nodes_[0], root_costs.data());
  }

  std::multimap<float, Match> matches_by_cost;

 private:
  /// Costs of the best alignments of a prefix that end in its last label, and in a blank.
  struct Cost {
    float non_blank, blank;
  };

  float get_cost_limit() const {
    if (matches_by_cost.empty()) return HUGE_VALF;
    return std::min(matches_by_cost.begin()->first + margin_,
                    matches_by_cost.size() == max_match_count_ ? matches_by_cost.rbegin()->first : HUGE_VALF);
  }

  /// Fills `extended` with the costs of the prefix plus `label`. Returns a lower bound on its completions' cost.
  float extend(const Cost* prefix, int label, bool is_repeat, Cost* extended) const {
    const float* const label_costs = costs_.data() + static_cast<size_t>(label) * step_count_;
    Cost cost = extended[0] = {HUGE_VALF, HUGE_VALF};
    float lower_bound = HUGE_VALF;
    for (size_t step = 0; step < step_count_; ++step) {
      const float entry_cost = is_repeat ? prefix[step].blank : std::min(prefix[step].blank, prefix[step].non_blank);
      extended[step + 1] = cost = {label_costs[step] + std::min(cost.non_blank, entry_cost),
                                   costs_[step] + std::min(cost.non_blank, cost.blank)};
      lower_bound = std::min(lower_bound, cost.non_blank);
    }
    return lower_bound;
  }

  void visit(const Node& node, const Cost* costs) {
    if (const float total_cost = std::min(costs[step_count_].non_blank, costs[step_count_].blank);
        node.terminal_count > 0 && total_cost < get_cost_limit()) {
      matches_by_cost.emplace(total_cost, Match{static_cast<int>(&node - trie_.nodes_.data()), path_});
      if (matches_by_cost.size() > max_match_count_) matches_by_cost.erase(std::prev(matches_by_cost.end()));
    }
    const auto children = std::span(trie_.nodes_).subspan(node.first_child, node.child_count);
    std::vector<Cost> extended(children.size() * (step_count_ + 1));
    std::vector<std::pair<float, size_t>> order(children.size());
    for (size_t i = 0; i < children.size(); ++i)
      order[i] = {extend(costs, children[i].label, children[i].label == node.label, &extended[i * (step_count_ + 1)]),
                  i};
    std::ranges::sort(order);
    for (const auto& [lower_bound, i] : order) {
      if (!(lower_bound < get_cost_limit())) break;
      path_.push_back({children[i].label, 0});
      visit(children[i], &extended[i * (step_count_ + 1)]);
      path_.pop_back();
    }
  }

  const LexiconTrie& trie_;
  size_t step_count_, max_match_count_;
  float margin_;
  std::vector<float> costs_;  ///< [label][step]: the step's highest log-probability minus the label's.
  std::vector<Emission> path_;
};

std::vector<LexiconTrie::Match> LexiconTrie::find_best_matches(const Grid<float>& frames, bool is_rtl, size_t count,
                                                               float margin) const {
  std::vector<Match> matches;
  for (auto& [cost, match] : Search(*this, frames, is_rtl, count, margin).matches_by_cost) {
    if (is_rtl) std::ranges::reverse(match.labels);
    matches.push_back(std::move(match));
  }
  return matches;
}

std::span<const uint32_t> LexiconTrie::get_terminal_indices(int state) const {
  const Node& node = nodes_[static_cast<size_t>(state)];
  return std::span(sorted_indices_).subspan(node.begin, node.terminal_count);
}

}  // namespace midad
