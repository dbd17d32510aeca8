// Language models in the ARPA format.
#pragma once

#include <map>

#include "decode/ngrams.hpp"

namespace midad {

struct ArpaModel {
  NGrams ngrams;
  /// Maps each token of a base character with combining marks to its symbol in `ngrams`, which is above U+10FFFF.
  std::map<std::u32string, char32_t> clusters;
};

/// Reads a plain or gzip file whose tokens are single characters. Skips n-grams with a control token such as <ctc>.
/// Errors name the line.
ArpaModel read_arpa(const File& file);

/// Queries a model one code point at a time, with the interface of NGrams. Its states are valid for one search.
class ArpaCursor {
 public:
  explicit ArpaCursor(const ArpaModel& model) : model_(model), states_{{model.ngrams.get_start_state(), 0, {}, 0}} {}

  bool empty() const { return model_.ngrams.empty(); }
  static int get_start_state() { return 0; }
  /// If `character` completes a cluster, the result replaces the log-probability of the previous token with the
  /// cluster's.
  NGrams::Prediction predict(int state, char32_t character) const;
  float get_end_log_probability(int state) const {
    return model_.ngrams.get_end_log_probability(states_[static_cast<size_t>(state)].node);
  }

 private:
  struct State {
    int node, node_before_token;
    std::u32string token;
    float token_log_probability;
  };
  const ArpaModel& model_;
  mutable std::vector<State> states_;
};

}  // namespace midad
