// Chooses the unchecked lines whose correction would teach the model most.
#pragma once

#include "session/editing/scan.hpp"

namespace midad {

inline constexpr size_t max_suggestion_count = 200;

struct Suggestion {
  std::string scan_id, line_id;
  double score;
};

/// The unchecked lines, by the number of characters in words that the model expects to be wrong.
std::vector<ScanSummary::UncertainLine> rank_uncertain_lines(const std::vector<EditableLine>& lines);

/// The best first. The lines of a scan count less for each one that is chosen or is ground truth already, so that the
/// choice spreads over writers and documents.
std::vector<Suggestion> suggest_lines(std::span<const std::shared_ptr<Scan>> scans, size_t count);

}  // namespace midad
