// Removes words and phrases that occur in too few documents from training text.
#pragma once

#include <string>
#include <vector>

namespace midad {

/// The lines of one source file, with single spaces between their words.
using Document = std::vector<std::u32string>;

/// Splits the lines into the longest word sequences that occur in at least `min_documents` documents, and drops the
/// other words. A document's count of a phrase is capped at the `min_documents`-th highest per-document count.
///
/// Pruning rare n-grams after counting is not enough: a rare string would still add to the counts and back-off weights
/// of its overlapping frequent parts, from which it could be chained together. The phrases returned here do not
/// overlap.
std::vector<std::u32string> extract_common_phrases(std::vector<Document> documents, size_t min_documents);

}  // namespace midad
