// Each line is aligned to a range of the transcription by Needleman-Wunsch, or is skipped. A range continues the
// previous line's, or starts anywhere at a penalty. A forward and a backward pass give the best total score for each
// start and end of each line, and so the margin over the second best. Scores are log-odds in units of 0.5.
#include "align/text_alignment.hpp"

#include <format>
#include <mdspan>
#include <midad/unicode.hpp>
#include <ranges>

namespace midad {
namespace {

constexpr int forbidden = -100'000'000;
constexpr int mismatch_penalty = 3, jump_penalty = 18, split_word_penalty = 7, line_break_bonus = 5;
constexpr int min_margin = 4;
/// The longest run of characters, net of the matches among them, that only one of the two texts may have.
constexpr int max_gap_length = 4;

struct Symbol {
  char32_t key;  ///< Without case, accents and the script of a digit.
  int match_score, gap_penalty;
};
using Symbols = std::vector<Symbol>;
using ScoreRow = std::vector<int>;  ///< By position in the transcription, from 0 to its size.

Symbol make_symbol(char32_t character) {
  if (character == U' ') return {character, 3, 2};
  if (is_mark(character) || character == tatweel || character == non_joiner) return {character, 1, 0};
  const std::u32string folded = normalize(fold_conventions({&character, 1}), Form::nfd);
  const UChar32 base = u_foldCase(static_cast<UChar32>(folded.empty() ? character : folded[0]), U_FOLD_CASE_DEFAULT);
  return {static_cast<char32_t>(base), 4, u_isalnum(base) ? 4 : 3};
}

Symbols make_symbols(std::u32string_view text) {
  return text | std::views::transform(make_symbol) | std::ranges::to<Symbols>();
}

int score_pair(const Symbol& a, const Symbol& b) { return a.key == b.key ? a.match_score : -mismatch_penalty; }

bool is_hyphen(char32_t character) { return std::u32string_view(U"-‐‑¬⸗=").contains(character); }
bool ends_with_hyphen(std::u32string_view line) { return !line.empty() && is_hyphen(line.back()); }

/// Advances one row of the Needleman-Wunsch table by one recognised symbol.
void advance_row(std::span<int> row, const Symbol& recognized, std::span<const Symbol> text) {
  int diagonal = row[0];
  row[0] -= recognized.gap_penalty;
  for (size_t i = 0; i < text.size(); ++i) {
    const int best = std::max(diagonal + score_pair(recognized, text[i]), row[i + 1] - recognized.gap_penalty);
    diagonal = std::exchange(row[i + 1], std::max(best, row[i] - text[i].gap_penalty));
  }
}

void add_leading_gaps(std::span<int> row, std::span<const Symbol> text) {
  for (size_t i = 0; i < text.size(); ++i) row[i + 1] = std::max(row[i + 1], row[i] - text[i].gap_penalty);
}

/// One direction of the dynamic programme. The backward pass receives everything reversed.
class AlignmentPass {
 public:
  /// The best scores of the previous lines before a line's start score, and with the line before its end score.
  struct LineScores {
    ScoreRow entry, exit;
  };

  explicit AlignmentPass(Symbols text) : text_(std::move(text)), scores_(text_.size() + 1, forbidden) {
    scores_[0] = 0;
  }

  LineScores add_line(const Symbols& line, const ScoreRow& start_scores, const ScoreRow& end_scores) {
    const int jump_score = std::ranges::max(scores_) - jump_penalty;
    LineScores result{scores_, scores_};
    for (size_t i = 0; i < scores_.size(); ++i) {
      result.entry[i] = std::max(scores_[i], jump_score);
      result.exit[i] = result.entry[i] + start_scores[i];
    }
    add_leading_gaps(result.exit, text_);
    for (const Symbol& symbol : line) advance_row(result.exit, symbol, text_);
    for (size_t i = 0; i < scores_.size(); ++i) {
      scores_[i] = std::max(scores_[i], result.exit[i] + end_scores[i]);
      if (i > 0 && text_[i - 1].key == U' ') scores_[i] = std::max(scores_[i], scores_[i - 1]);
    }
    return result;
  }

 private:
  Symbols text_;
  ScoreRow scores_;  ///< Of the lines so far, by the position at which the next may continue.
};

template <class T>
std::vector<T> reverse_items(const std::vector<T>& items) {
  return {items.rbegin(), items.rend()};
}

struct Maximum {
  size_t index = 0;
  int score = 4 * forbidden, second_score = 4 * forbidden;

  void add(size_t candidate_index, int candidate_score) {
    second_score = std::max(second_score, std::min(score, candidate_score));
    if (candidate_score > score) index = candidate_index;
    score = std::max(score, candidate_score);
  }
};

class PageAligner {
 public:
  PageAligner(std::span<const std::u32string> lines, const Transcription& transcription)
      : lines_(lines), transcription_(transcription), text_(make_symbols(transcription.text)) {
    for (const std::u32string& line : lines) line_symbols_.push_back(make_symbols(line));
  }

  /// Returns the range of each line that has an unambiguous one.
  std::vector<std::optional<LineAlignment>> find_ranges(bool uses_line_breaks) const {
    AlignmentPass forward(text_), backward(reverse_items(text_));
    std::vector<AlignmentPass::LineScores> forward_scores;
    forward_scores.reserve(lines_.size());
    for (size_t line = 0; line < lines_.size(); ++line) {
      forward_scores.push_back(forward.add_line(line_symbols_[line], score_starts(line, uses_line_breaks),
                                                score_ends(line, uses_line_breaks)));
    }
    std::vector<std::optional<LineAlignment>> ranges(lines_.size());
    for (size_t line = lines_.size(); line-- > 0;) {
      const ScoreRow start_scores = score_starts(line, uses_line_breaks),
                     end_scores = score_ends(line, uses_line_breaks);
      const auto& before = forward_scores[line];
      const auto after =
          backward.add_line(reverse_items(line_symbols_[line]), reverse_items(end_scores), reverse_items(start_scores));
      Maximum start, end, skip;
      for (size_t i = 0, reversed = text_.size(); i <= text_.size(); ++i, --reversed) {
        start.add(i, before.entry[i] + start_scores[i] + after.exit[reversed]);
        end.add(i, before.exit[i] + end_scores[i] + after.entry[reversed]);
        skip.add(i, before.entry[i] + after.entry[reversed]);
      }
      const int margin = start.score - std::max({start.second_score, end.second_score, skip.score});
      if (margin >= min_margin && start.index < end.index) ranges[line] = {start.index, end.index};
    }
    return ranges;
  }

  /// Whether the transcription's line breaks are the page's, and not those of text that was wrapped again.
  bool has_page_line_breaks(std::span<const std::optional<LineAlignment>> ranges) const {
    ptrdiff_t boundary_count = 0, interior_count = 0;
    for (const auto& range : ranges) {
      if (!range) continue;
      const size_t begin = range->begin, end = range->end;
      boundary_count += end < text_.size() && transcription_.is_line_break[end];
      for (size_t i = begin; i < end; ++i) interior_count += transcription_.is_line_break[i];
    }
    return boundary_count > 2 * interior_count;
  }

  /// Fills in `alignment` from its range. Returns false if the line and the range differ by more than misrecognition.
  bool trace_line(size_t line, LineAlignment& alignment) const {
    const Symbols& recognized = line_symbols_[line];
    const auto text = std::span(text_).subspan(alignment.begin, alignment.end - alignment.begin);
    ScoreRow row(text.size() + 1, forbidden);
    row[0] = 0;
    add_leading_gaps(row, text);
    std::vector<int> cells = row;
    for (const Symbol& symbol : recognized) {
      advance_row(row, symbol, text);
      cells.append_range(row);
    }
    const std::mdspan table(cells.data(), recognized.size() + 1, row.size());

    alignment.score = row.back();
    alignment.text = transcription_.text.substr(alignment.begin, text.size());
    alignment.recognized_indices.resize(text.size());
    // Maximum subarray sums in half characters: a gap counts 2, and a pair -1.
    int insertion_length = 0, deletion_length = 0;
    for (size_t i = recognized.size(), j = text.size(); i > 0 || j > 0;) {
      int surplus = 0;
      if (i > 0 && j > 0 && table[i, j] == table[i - 1, j - 1] + score_pair(recognized[i - 1], text[j - 1])) {
        alignment.recognized_indices[--j] = --i;
      } else if (i > 0 && table[i, j] == table[i - 1, j] - recognized[i - 1].gap_penalty) {
        surplus = recognized[--i].gap_penalty > 0 ? 2 : 0;
      } else {
        alignment.recognized_indices[--j] = std::max<size_t>(i, 1) - 1;
        surplus = text[j].gap_penalty > 0 ? -2 : 0;
      }
      insertion_length = std::max(insertion_length + (surplus != 0 ? surplus : -1), 0);
      deletion_length = std::max(deletion_length + (surplus != 0 ? -surplus : -1), 0);
      if (std::max(insertion_length, deletion_length) > 2 * max_gap_length) return false;
    }
    if (ends_with_hyphen(lines_[line]) && is_inside_word(alignment.end) && !ends_with_hyphen(alignment.text)) {
      alignment.text += lines_[line].back();
      alignment.recognized_indices.push_back(recognized.size() - 1);
    }
    // Brackets that the image lacks enclose a transcriber's note, such as "[illegible]".
    const auto has_bracket = [](std::u32string_view x) { return x.find_first_of(U"[]") != std::u32string_view::npos; };
    return alignment.score > 0 && (!has_bracket(alignment.text) || has_bracket(lines_[line]));
  }

 private:
  bool is_inside_word(size_t position) const {
    return position > 0 && position < text_.size() && text_[position - 1].key != U' ' && text_[position].key != U' ';
  }

  int score_word_split(size_t position, bool is_hyphenated) const {
    if (!is_inside_word(position)) return 0;
    if (is_mark(transcription_.text[position])) return forbidden;
    return is_hyphenated || is_hyphen(transcription_.text[position - 1]) ? -1 : -split_word_penalty;
  }

  ScoreRow score_starts(size_t line, bool uses_line_breaks) const {
    constexpr int closing_punctuation_penalty = 8;
    const bool is_hyphenated = line > 0 && ends_with_hyphen(lines_[line - 1]);
    ScoreRow scores(text_.size() + 1, forbidden);
    for (size_t i = 0; i < text_.size(); ++i) {
      if (text_[i].key == U' ') continue;
      scores[i] = score_word_split(i, is_hyphenated);
      if (std::u32string_view(U".,:;?!)»،؛؟").contains(text_[i].key)) scores[i] -= closing_punctuation_penalty;
      if (uses_line_breaks && (i == 0 || transcription_.is_line_break[i - 1])) scores[i] += line_break_bonus;
    }
    return scores;
  }

  ScoreRow score_ends(size_t line, bool uses_line_breaks) const {
    ScoreRow scores(text_.size() + 1, forbidden);
    for (size_t i = 1; i <= text_.size(); ++i) {
      if (text_[i - 1].key == U' ') continue;
      scores[i] = score_word_split(i, ends_with_hyphen(lines_[line]));
      if (uses_line_breaks && (i == text_.size() || transcription_.is_line_break[i])) scores[i] += line_break_bonus;
    }
    return scores;
  }

  std::span<const std::u32string> lines_;
  const Transcription& transcription_;
  Symbols text_;
  std::vector<Symbols> line_symbols_;
};

/// Of two lines with overlapping ranges, removes the one with the lower score.
void remove_overlaps(std::span<std::optional<LineAlignment>> alignments) {
  for (auto& first : alignments) {
    for (auto& second : alignments) {
      if (&first == &second || !first || !second) continue;
      const LineAlignment &a = first.value(), &b = second.value();
      if (a.begin < b.end && b.begin < a.end) (a.score < b.score ? first : second).reset();
    }
  }
}

void check_limit(std::string_view subject, size_t count, size_t limit, std::string_view unit) {
  if (count > limit) {
    throw Error(std::format("{} has {} {}; the limit for aligning one page is {}", subject, count, unit, limit),
                MIDAD_LIMIT_EXCEEDED);
  }
}

}  // namespace

Transcription::Transcription(std::string_view content) {
  for (const auto line : content | std::views::split('\n')) {
    const std::u32string label = clean_label(std::string_view(line));
    if (label.empty()) continue;
    if (!text.empty()) {
      text += U' ';
      is_line_break.push_back(true);
    }
    text += label;
    is_line_break.resize(text.size());
  }
}

std::vector<std::optional<LineAlignment>> align_lines(std::span<const std::u32string> recognized_lines,
                                                      const Transcription& transcription) {
  check_limit("the transcription", transcription.text.size(), max_page_character_count, "characters");
  check_limit("the page", recognized_lines.size(), max_page_line_count, "lines");
  check_limit("the page", static_cast<size_t>(std::ranges::distance(recognized_lines | std::views::join)),
              max_page_character_count, "characters");
  const PageAligner aligner(recognized_lines, transcription);
  auto alignments = aligner.find_ranges(false);
  if (aligner.has_page_line_breaks(alignments)) alignments = aligner.find_ranges(true);
  for (size_t line = 0; line < alignments.size(); ++line) {
    if (auto& alignment = alignments[line]; alignment && !aligner.trace_line(line, *alignment)) alignment.reset();
  }
  remove_overlaps(alignments);
  return alignments;
}

}  // namespace midad
