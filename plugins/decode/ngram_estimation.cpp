// Estimates n-gram models from text, and interpolates them.
#include <map>
#include <midad/services.hpp>
#include <numeric>
#include <set>

#include "decode/ngrams.hpp"

namespace midad {
namespace {

/// An n-gram, and the range of `positions` at which it occurs.
struct NGramOccurrences {
  char32_t character;
  size_t parent, begin, end;
  size_t get_count() const { return end - begin; }
};

/// Returns the lowest count threshold that leaves at most `max_ngram_count` n-grams.
size_t find_min_count(const std::vector<NGramOccurrences>& ngrams, size_t max_ngram_count) {
  if (ngrams.size() <= max_ngram_count) return 1;
  std::vector<size_t> counts(ngrams.size());
  std::ranges::transform(ngrams, counts.begin(), &NGramOccurrences::get_count);
  std::ranges::nth_element(counts, counts.begin() + static_cast<ptrdiff_t>(max_ngram_count), std::greater());
  return counts[max_ngram_count] + 1;
}

/// Counts breadth first, by sorting each n-gram's positions by the next character. U+0000 separates the lines of
/// `text`.
std::vector<NGramOccurrences> count_ngrams(const std::u32string& text, size_t order, size_t max_ngram_count) {
  std::vector<uint32_t> positions(text.size());
  std::iota(positions.begin(), positions.end(), 0U);
  std::vector<NGramOccurrences> ngrams{{0, 0, 0, positions.size()}};
  size_t min_count = 1;
  for (size_t depth = 0, first = 0; depth < order; ++depth) {
    const size_t last = ngrams.size();
    const auto get_next_character = [&](uint32_t position) { return text[position + depth]; };
    const auto get_positions = [&](size_t ngram) {
      return std::span(positions).subspan(ngrams[ngram].begin, ngrams[ngram].get_count());
    };
    parallel_for(last - first, [&](size_t i) {
      if (ngrams[first + i].get_count() >= min_count)
        std::ranges::sort(get_positions(first + i), {}, get_next_character);
    });
    for (; first < last; ++first) {
      const auto occurrences = get_positions(first);
      for (auto run = occurrences.begin(), end = run; occurrences.size() >= min_count && run != occurrences.end();
           run = end) {
        end = std::ranges::upper_bound(run, occurrences.end(), get_next_character(*run), {}, get_next_character);
        const size_t begin = ngrams[first].begin + static_cast<size_t>(run - occurrences.begin()),
                     count = static_cast<size_t>(end - run);
        if (get_next_character(*run) != 0 && (count >= min_count || depth == 0))
          ngrams.push_back({get_next_character(*run), first, begin, begin + count});
      }
    }
    min_count = std::max(min_count, find_min_count(ngrams, max_ngram_count));
  }
  std::vector<NGramOccurrences> retained;
  std::vector<size_t> new_indices(ngrams.size());
  for (size_t i = 0; i < ngrams.size(); ++i) {
    if (ngrams[i].parent > 0 && ngrams[i].get_count() < min_count) continue;
    new_indices[i] = retained.size();
    retained.push_back(ngrams[i]);
    retained.back().parent = new_indices[ngrams[i].parent];
  }
  return retained;
}

double get_discount(double count) { return count < 2 ? 0.75 : count < 3 ? 1.15 : 1.5; }

}  // namespace

NGrams NGrams::estimate(std::span<const std::u32string> lines, int order, size_t max_ngram_count) {
  std::u32string text;
  for (const std::u32string& line : lines) text.append(U" ").append(line).append(U" ").push_back(0);
  if (text.size() > UINT32_MAX) throw Error("the text has more than 4 billion characters", MIDAD_LIMIT_EXCEEDED);
  const std::vector<NGramOccurrences> ngrams = count_ngrams(text, static_cast<size_t>(order), max_ngram_count);
  std::vector<Node> nodes(ngrams.size());
  for (size_t i = 1; i < ngrams.size(); ++i) {
    nodes[i].character = ngrams[i].character;
    ++nodes[ngrams[i].parent].child_count;
  }
  NGrams model(std::move(nodes));

  // Continuation counts: an n-gram counts once for each retained left extension, and with its raw count for the pruned
  // ones (Siivola, Hirsimäki and Virpioja, 2007).
  const auto get_suffix = [&](size_t ngram) { return static_cast<size_t>(model.links_[ngram].suffix); };
  std::vector<double> counts(ngrams.size());
  std::ranges::transform(ngrams, counts.begin(), &NGramOccurrences::get_count);
  std::vector<double> totals = counts, discounted_sums(ngrams.size());
  for (size_t i = 1; i < ngrams.size(); ++i) counts[get_suffix(i)] -= static_cast<double>(ngrams[i].get_count() - 1);
  for (size_t i = 1; i < ngrams.size(); ++i) {
    totals[ngrams[i].parent] -= static_cast<double>(ngrams[i].get_count()) - counts[i];
    discounted_sums[ngrams[i].parent] += counts[i] - get_discount(counts[i]);
  }
  // Unigrams back off to a uniform distribution over the alphabet and one unknown character.
  const double uniform_probability = 1.0 / (model.get_node(0).child_count + 1);
  model.nodes_[0].log_probability =
      static_cast<float>(std::log((1 - discounted_sums[0] / totals[0]) * uniform_probability));
  for (size_t i = 1; i < ngrams.size(); ++i) {
    const size_t parent = ngrams[i].parent;
    const double lower_order_probability =
        parent == 0 ? uniform_probability : std::exp(model.nodes_[get_suffix(i)].log_probability);
    model.nodes_[i].log_probability = static_cast<float>(std::log(
        (counts[i] - get_discount(counts[i]) + (totals[parent] - discounted_sums[parent]) * lower_order_probability) /
        totals[parent]));
  }
  model.normalize();
  return model;
}

void NGrams::normalize() {
  for (int parent = 1; parent < std::ssize(nodes_); ++parent) {
    double remainder = 1, lower_order_remainder = 1;
    for (const Node& child_node : get_children(parent)) {
      remainder -= std::exp(double{child_node.log_probability});
      lower_order_remainder -=
          std::exp(double{predict(get_links(parent).suffix, child_node.character).log_probability});
    }
    nodes_[static_cast<size_t>(parent)].backoff =
        static_cast<float>(std::log(std::max(remainder, 1e-7) / std::max(lower_order_remainder, 1e-7)));
  }
}

NGrams NGrams::interpolate(const NGrams& first, const NGrams& second, double first_weight) {
  const std::array models{&first, &second};
  std::array<std::set<char32_t>, 2> alphabets;
  std::set<char32_t> alphabet;
  for (size_t model_index = 0; model_index < 2; ++model_index) {
    for (const Node& unigram : models[model_index]->get_children(0))
      alphabet.insert(*alphabets[model_index].insert(unigram.character).first);
  }
  // A model's unknown-character probability is divided among the characters that only the other model has.
  const auto interpolate_probabilities = [&](char32_t character, float a, float b) {
    const auto get_fraction = [&](size_t model_index) {
      return alphabets[model_index].contains(character)
                 ? 1
                 : 1 / static_cast<double>(alphabet.size() - alphabets[model_index].size() + 1);
    };
    return static_cast<float>(
        std::log(first_weight * get_fraction(0) * std::exp(a) + (1 - first_weight) * get_fraction(1) * std::exp(b)));
  };
  /// A model's state after an n-gram, and whether the model contains that n-gram.
  struct Source {
    int state;
    bool is_exact;
  };
  std::vector<std::array<Source, 2>> sources{{Source{0, true}, Source{0, true}}};
  std::vector<Node> nodes{
      {0, interpolate_probabilities(0, first.get_node(0).log_probability, second.get_node(0).log_probability)}};
  for (size_t parent = 0; parent < nodes.size(); ++parent) {
    const auto parent_sources = sources[parent];
    std::map<char32_t, std::array<bool, 2>> characters;
    for (size_t model_index = 0; model_index < 2; ++model_index) {
      for (const Node& child_node : parent_sources[model_index].is_exact
                                        ? models[model_index]->get_children(parent_sources[model_index].state)
                                        : std::span<const Node>())
        characters[child_node.character][model_index] = true;
    }
    nodes[parent].child_count = static_cast<int>(characters.size());
    for (const auto& [character, is_in_model] : characters) {
      const Prediction a = first.predict(parent_sources[0].state, character),
                       b = second.predict(parent_sources[1].state, character);
      nodes.push_back({character, interpolate_probabilities(character, a.log_probability, b.log_probability)});
      sources.push_back({Source{a.state, is_in_model[0]}, Source{b.state, is_in_model[1]}});
    }
  }
  NGrams model(std::move(nodes));
  model.normalize();
  return model;
}

double NGrams::fit_interpolation_weight(const NGrams& first, const NGrams& second,
                                        std::span<const std::u32string> lines) {
  std::vector<double> odds;  // Of the second model against the first, for each character.
  for (const std::u32string& line : lines) {
    Prediction a{first.get_start_state(), 0}, b{second.get_start_state(), 0};
    for (const char32_t character : line) {
      a = first.predict(a.state, character);
      b = second.predict(b.state, character);
      odds.push_back(std::exp(b.log_probability - a.log_probability));
    }
  }
  return estimate_interpolation_weight(odds);
}

double NGrams::estimate_interpolation_weight(std::span<const double> odds) {
  // Expectation maximisation, with a prior for equal weights that dominates on little data.
  constexpr double prior = 50;
  double weight = 0.5;
  for (int iteration = 0; iteration < 30; ++iteration) {
    double sum = prior / 2;
    for (const double ratio : odds) sum += weight / (weight + (1 - weight) * ratio);
    weight = sum / (static_cast<double>(odds.size()) + prior);
  }
  return weight;
}

}  // namespace midad
