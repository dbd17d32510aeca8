// Scores readings against their ground truth.
#pragma once

#include <array>
#include <map>

#include "evaluation/line_match.hpp"
#include "runtime/results.hpp"

namespace midad {

/// The totals of a group of scored items.
struct ScoreCounts {
  size_t item_count = 0, correct_count = 0, rejected_count = 0;
  size_t character_count = 0, character_edit_count = 0, word_count = 0, word_edit_count = 0;

  ScoreCounts& operator+=(const ScoreCounts& other);
};

/// Adds "cer", "wer" and "right" in per cent and, for two or more `groups`, their 95% intervals.
void add_rates(Record& summary, std::span<const ScoreCounts> groups);

class Evaluation {
 public:
  Evaluation(const Pipeline& pipeline, bool folds_conventions);

  /// Scores a page's lines. One that failed is logged, and scored as empty.
  void add_page(const PageResult& page);

  /// One entry for each call of `add_page`.
  const std::vector<ScoreCounts>& get_page_counts() const { return page_counts_; }
  size_t get_failure_count() const { return failure_count_; }
  /// Counts, and rates in per cent. Throws if nothing had ground truth.
  Value compute_summary() const;
  /// For reports: the confusions, the error against rejection, and the worst cases with their images.
  Value compute_details() const;

 private:
  struct ErrorCase {
    size_t edit_count;
    double confidence;
    Value record;
  };
  ScoreCounts score_reading(const std::string& name, const Value& image, std::string_view label,
                            const Reading& reading);
  size_t count_transcribed_edits(const Value& readings, const InputLine& input_line) const;
  void match_lines(const Value& readings, const std::vector<InputLine>& true_lines);
  void add_error_case(ErrorCase error_case);

  const Pipeline& pipeline_;
  bool folds_conventions_;
  std::optional<std::u32string> alphabet_;
  size_t item_count_ = 0, failure_count_ = 0, unlabelled_count_ = 0, transcribed_edit_count_ = 0;
  std::vector<ScoreCounts> page_counts_;
  std::map<std::string, ScoreCounts> class_counts_;  ///< By label, for items with candidates.
  bool has_candidates_ = false;
  LineMatches line_matches_;
  std::array<size_t, 3> top_rank_counts_{};
  std::map<char32_t, size_t> unknown_character_counts_;
  std::map<std::pair<std::u32string, std::u32string>, size_t> confusion_counts_;
  std::vector<std::pair<float, bool>> outcomes_;  ///< Confidence, and whether the top candidate is correct.
  std::vector<ErrorCase> worst_cases_;
};

/// One row for each summary, followed by their intervals and classes.
std::string format_summary_table(std::span<const Value> summaries);

}  // namespace midad
