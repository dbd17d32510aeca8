#include "input/editing/word_alignment.hpp"

#include <ranges>

#include "lib/text/bidi.hpp"

namespace midad {
namespace {

/// Words [first_word, end_word) became texts [first_text, end_text).
struct Run {
  size_t first_word = 0, end_word = 0, first_text = 0, end_text = 0;

  size_t get_word_count() const { return end_word - first_word; }
  size_t get_text_count() const { return end_text - first_text; }
};

/// Each pair of equal words is a run of its own.
std::vector<Run> find_runs(std::span<const Word> words, std::span<const std::string> texts) {
  constexpr size_t max_pair_count = 4'000'000;
  if (words.size() * texts.size() > max_pair_count) return {{0, words.size(), 0, texts.size()}};
  std::vector common_lengths(words.size() + 1, std::vector<uint16_t>(texts.size() + 1));
  for (size_t i = words.size(); i-- > 0;) {
    for (size_t j = texts.size(); j-- > 0;) {
      common_lengths[i][j] = words[i].text == texts[j] ? static_cast<uint16_t>(common_lengths[i + 1][j + 1] + 1)
                                                       : std::max(common_lengths[i + 1][j], common_lengths[i][j + 1]);
    }
  }
  std::vector<Run> runs(1);
  for (size_t i = 0, j = 0; i < words.size() || j < texts.size();) {
    const bool has_both = i < words.size() && j < texts.size();
    if (has_both && words[i].text == texts[j]) {
      runs.push_back({i, i + 1, j, j + 1});
      ++i;
      ++j;
      runs.push_back({i, i, j, j});
    } else if (has_both ? common_lengths[i + 1][j] >= common_lengths[i][j + 1] : i < words.size()) {
      runs.back().end_word = ++i;
    } else {
      runs.back().end_text = ++j;
    }
  }
  return runs;
}

Box find_run_box(const Run& run, std::span<const Word> words, const Box& line_box, bool is_rtl) {
  Box box;
  for (const Word& word : words.subspan(run.first_word, run.get_word_count())) box.unite(word.get_box());
  if (box != Box()) return box;
  Box left = run.first_word > 0 ? words[run.first_word - 1].get_box() : Box();
  Box right = run.end_word < words.size() ? words[run.end_word].get_box() : Box();
  if (is_rtl) std::swap(left, right);
  const int start = left != Box() ? left.right : line_box.left, end = right != Box() ? right.left : line_box.right;
  return {std::min(start, end), line_box.top, std::max(start, end), line_box.bottom};
}

/// Divides `box` in proportion to the lengths of the words' texts.
void distribute_box(std::span<Word> words, const Box& box, bool is_rtl) {
  double length = -1, offset = 0;
  for (const Word& word : words) length += static_cast<double>(code_points(word.text).size()) + 1;
  const auto to_x = [&](double position) {
    return static_cast<int>(
        std::lround(std::lerp(box.left, box.right, is_rtl ? 1 - position / length : position / length)));
  };
  for (Word& word : words) {
    const double end = offset + static_cast<double>(code_points(word.text).size());
    word.set_box({to_x(is_rtl ? end : offset), box.top, to_x(is_rtl ? offset : end), box.bottom});
    offset = end + 1;
  }
}

}  // namespace

std::vector<std::string> split_at_spaces(std::string_view text) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, ' ')) {
    if (!part.empty()) parts.emplace_back(std::string_view(part));
  }
  return parts;
}

std::vector<std::optional<size_t>> match_words(std::span<const Word> words, std::span<const std::string> texts) {
  std::vector<std::optional<size_t>> indices(texts.size());
  for (const Run& run : find_runs(words, texts)) {
    for (size_t i = 0; i < std::min(run.get_word_count(), run.get_text_count()); ++i)
      indices[run.first_text + i] = run.first_word + i;
  }
  return indices;
}

std::vector<Word> align_words(std::span<const Word> words, std::span<const std::string> texts, const Box& line_box) {
  const bool is_rtl = is_mostly_right_to_left({texts.begin(), texts.end()});
  std::vector<Word> aligned(texts.size());
  for (const Run& run : find_runs(words, texts)) {
    const auto targets = std::span(aligned).subspan(run.first_text, run.get_text_count());
    bool has_boxes = run.get_word_count() == run.get_text_count();
    for (size_t i = 0; i < targets.size(); ++i) {
      targets[i].text = texts[run.first_text + i];
      targets[i].confidence = 1;
      if (run.get_word_count() != run.get_text_count()) continue;
      const Word& word = words[run.first_word + i];
      if (word.text == targets[i].text) targets[i].confidence = word.confidence;
      targets[i].box = word.box;
      has_boxes &= !word.box.empty();
    }
    if (!has_boxes) distribute_box(targets, find_run_box(run, words, line_box, is_rtl), is_rtl);
  }
  return aligned;
}

}  // namespace midad
