#include "session/editing/suggestions.hpp"

#include <midad/unicode.hpp>

namespace midad {

std::vector<ScanSummary::UncertainLine> rank_uncertain_lines(const std::vector<EditableLine>& lines) {
  std::vector<ScanSummary::UncertainLine> ranked;
  for (const EditableLine& line : lines) {
    if (line.review_status != ReviewStatus::unchecked) continue;
    double error_count = 0;
    for (const Word& word : line.words) {
      const double error_probability = word.confidence >= 0 ? std::max(1 - word.confidence, 0.0) : 1;
      error_count += error_probability * static_cast<double>(code_points(word.text).size());
    }
    ranked.emplace_back(line.id, error_count);
  }
  std::ranges::stable_sort(ranked, std::greater(), &ScanSummary::UncertainLine::expected_error_count);
  if (ranked.size() > max_suggestion_count) ranked.resize(max_suggestion_count);
  return ranked;
}

std::vector<Suggestion> suggest_lines(std::span<const std::shared_ptr<Scan>> scans, size_t count) {
  constexpr double discount = 0.8;
  std::vector<Suggestion> suggestions;
  const auto select_best = [&] {
    std::ranges::stable_sort(suggestions, std::greater(), &Suggestion::score);
    if (suggestions.size() > count) suggestions.resize(count);
  };
  for (const std::shared_ptr<Scan>& scan : scans) {
    const auto summary = scan->compute_summary();
    double weight = std::pow(discount, static_cast<double>(summary->ground_truth_count));
    for (const auto& [id, error_count] : summary->uncertain_lines) {
      suggestions.emplace_back(scan->id, id, weight * error_count);
      weight *= discount;
    }
    if (suggestions.size() > 10 * max_suggestion_count) select_best();
  }
  select_best();
  return suggestions;
}

}  // namespace midad
