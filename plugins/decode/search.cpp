#include "decode/search.hpp"

#include <numeric>

#include "lib/classification/ranking.hpp"

namespace midad {

void SearchOptions::declare(Params& p) {
  p.add("width", beam.width, "Beam width: the number of prefixes kept at each frame.").range(1, 100'000).tunable();
  p.add("margin", beam.margin, "Prunes prefixes whose natural log-score is this far below the best.")
      .range(1, 600)
      .tunable();
  p.add("candidates", candidate_count, "If more than 1, a reading lists this many texts with their normalised scores.")
      .range(1, 100'000)
      .tunable();
}

Reading SearchOptions::make_reading(const Scores& scores, const std::vector<Hypothesis>& hypotheses) const {
  if (hypotheses.empty()) return {};
  if (candidate_count == 1) return make_path_reading(scores, hypotheses[0].path);
  // Merges texts that differ only in redundant spaces.
  ClassTable texts;
  std::vector<double> probabilities;
  std::vector<const Hypothesis*> best_hypotheses;
  for (const Hypothesis& hypothesis : hypotheses) {
    const auto index = static_cast<size_t>(texts.add(utf8(decode_text(scores, hypothesis.path))));
    probabilities.resize(texts.size());
    best_hypotheses.resize(texts.size(), &hypothesis);
    probabilities[index] += std::exp(hypothesis.log_score - hypotheses[0].log_score);
  }
  const double total = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  for (double& probability : probabilities) probability /= total;
  Reading reading = make_path_reading(
      scores,
      best_hypotheses[static_cast<size_t>(std::ranges::max_element(probabilities) - probabilities.begin())]->path);
  reading.candidates = rank_classes(texts.get_names(), probabilities, static_cast<size_t>(candidate_count)).candidates;
  return reading;
}

}  // namespace midad
