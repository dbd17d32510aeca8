#include "decode/common_phrases.hpp"

#include <map>
#include <midad/unicode.hpp>
#include <ranges>
#include <unordered_map>

namespace midad {
namespace {

constexpr size_t max_phrase_words = 12;

/// A word, and the longest common phrase found so far that starts with it.
struct Token {
  std::u32string_view text;
  size_t word_id = 0, document = 0, remaining_word_count = 0;
  size_t phrase_id = 0, phrase_length = 0, max_count_per_document = 0;
};

std::vector<Token> tokenize(const std::vector<Document>& documents) {
  std::vector<Token> tokens;
  std::unordered_map<std::u32string_view, size_t> word_ids;
  for (size_t document = 0; document < documents.size(); ++document) {
    for (const std::u32string& line : documents[document]) {
      const auto words = words_of(line);
      for (size_t i = 0; i < words.size(); ++i)
        tokens.push_back(
            {words[i], word_ids.emplace(words[i], word_ids.size()).first->second, document, words.size() - i});
    }
  }
  return tokens;
}

/// Extends each phrase of `length` words by one word, if the result occurs in `min_documents` documents.
void extend_phrases(std::vector<Token>& tokens, size_t length, size_t min_documents, size_t& phrase_count) {
  using Key = std::pair<size_t, size_t>;
  std::vector<std::pair<Key, size_t>> occurrences;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i].phrase_length == length && tokens[i].remaining_word_count > length)
      occurrences.push_back({{tokens[i].phrase_id, tokens[i + length].word_id}, i});
  }
  std::ranges::sort(occurrences);
  const auto has_same_key = [](const auto& a, const auto& b) { return a.first == b.first; };
  for (const auto group : occurrences | std::views::chunk_by(has_same_key)) {
    std::vector<size_t> document_counts;
    size_t previous_document = SIZE_MAX;
    for (const auto& [key, index] : group) {
      if (std::exchange(previous_document, tokens[index].document) != tokens[index].document)
        document_counts.push_back(0);
      ++document_counts.back();
    }
    if (document_counts.size() < min_documents) continue;
    std::ranges::sort(document_counts, std::greater());
    ++phrase_count;
    for (const auto& [key, index] : group) {
      tokens[index].phrase_id = phrase_count;
      tokens[index].phrase_length = length + 1;
      tokens[index].max_count_per_document = document_counts[min_documents - 1];
    }
  }
}

}  // namespace

std::vector<std::u32string> extract_common_phrases(std::vector<Document> documents, size_t min_documents) {
  if (min_documents <= 1) return documents | std::views::join | std::views::as_rvalue | std::ranges::to<std::vector>();
  std::vector<Token> tokens = tokenize(documents);
  size_t phrase_count = 0;
  for (size_t length = 0; length < max_phrase_words; ++length)
    extend_phrases(tokens, length, min_documents, phrase_count);

  std::vector<std::u32string> phrases;
  std::map<std::pair<size_t, size_t>, size_t> occurrence_counts;
  for (size_t i = 0; i < tokens.size(); i += std::max<size_t>(tokens[i].phrase_length, 1)) {
    const Token& first = tokens[i];
    if (first.phrase_length == 0 ||
        ++occurrence_counts[{first.document, first.phrase_id}] > first.max_count_per_document)
      continue;
    phrases.emplace_back(first.text.begin(), tokens[i + first.phrase_length - 1].text.end());
  }
  return phrases;
}

}  // namespace midad
