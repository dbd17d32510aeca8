// A back-off model of character n-grams, as a trie.
#pragma once

#include <midad/params.hpp>

namespace midad {

class NGrams {
 public:
  /// The n-gram that consists of its parent's and `character`. Logarithms are natural.
  struct Node {
    char32_t character = 0;
    float log_probability = 0, backoff = 0;
    int child_count = 0;
  };
  struct Prediction {
    int state;
    float log_probability;
  };
  /// ARPA's <s> and </s>. A model without them takes a line to start and end with a space.
  static constexpr char32_t line_start = 2, line_end = 3;
  /// In 8 bits, a log-probability is -step * byte, and a back-off weight is -step * (byte - zero point).
  static constexpr float quantization_step = 1.0F / 14;
  static constexpr int backoff_zero_point = 32;

  NGrams() = default;
  /// `nodes` are in breadth-first order, with siblings sorted by character. The root has the log-probability of an
  /// unknown character. Throws if they do not form a trie.
  explicit NGrams(std::vector<Node> nodes);
  explicit NGrams(const Value& stored);
  /// Quantisation to 8 bits changes a probability by at most 4%.
  Value serialize(bool is_quantized) const;

  bool empty() const { return nodes_.empty(); }
  int get_start_state() const { return start_state_; }
  Prediction predict(int state, char32_t character) const;
  float get_end_log_probability(int state) const { return predict(state, end_character_).log_probability; }

  /// Interpolated Kneser-Ney. Prunes the rarest n-grams, so that about `max_ngram_count` remain at most.
  static NGrams estimate(std::span<const std::u32string> lines, int order, size_t max_ngram_count);
  /// Merges two models by linear interpolation.
  static NGrams interpolate(const NGrams& first, const NGrams& second, double first_weight);
  /// Returns the interpolation weight of `first` that maximises the likelihood of `lines`.
  static double fit_interpolation_weight(const NGrams& first, const NGrams& second,
                                         std::span<const std::u32string> lines);
  /// Returns that weight from the ratio of the second model's probability to the first's for each character.
  static double estimate_interpolation_weight(std::span<const double> odds);

 private:
  /// Returns 0 if there is none.
  int find_child(int parent, char32_t character) const;
  std::span<const Node> get_children(int parent) const {
    return std::span(nodes_).subspan(static_cast<size_t>(get_links(parent).first_child),
                                     static_cast<size_t>(get_node(parent).child_count));
  }
  /// Sets the back-off weights so that the probabilities after each context add up to one.
  void normalize();

  struct Links {
    int first_child = 0;
    int suffix = 0;  ///< The longest proper suffix that is in the trie.
  };
  const Node& get_node(int index) const { return nodes_[static_cast<size_t>(index)]; }
  const Links& get_links(int index) const { return links_[static_cast<size_t>(index)]; }

  std::vector<Node> nodes_;
  std::vector<Links> links_;
  int start_state_ = 0;
  char32_t end_character_ = U' ';
};

}  // namespace midad
