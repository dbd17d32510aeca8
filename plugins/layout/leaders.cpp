#include "layout/leaders.hpp"

#include <midad/unicode.hpp>
#include <ranges>

namespace midad {
namespace {

std::vector<bool> find_leader_characters(std::u32string_view text) {
  constexpr int min_dot_count = 5;
  constexpr std::u32string_view leader_characters = U"._\u00B7\u2026 ";
  std::vector<bool> is_leader(text.size());
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_not_of(leader_characters, begin), text.size());
    int dot_count = 0;
    for (const char32_t character : text.substr(begin, end - begin))
      dot_count += character == U'\u2026' ? 3 : character != U' ';
    if (dot_count >= min_dot_count) std::fill_n(is_leader.begin() + static_cast<ptrdiff_t>(begin), end - begin, true);
  }
  return is_leader;
}

/// The code points [`begin`, `end`) of `word`.
Word slice_word(Word word, size_t begin, size_t end) {
  const std::u32string text = code_points(word.text);
  if (end - begin == text.size()) return word;
  word.text = utf8(text.substr(begin, end - begin));
  if (!word.character_boxes) return word;
  const Grid<int32_t> boxes(word.character_boxes);
  Grid<int32_t> sliced_boxes(4, static_cast<int>(end - begin));
  Box bounds;
  for (int i = 0; i < sliced_boxes.height(); ++i) {
    const int32_t* const box = boxes.row(static_cast<int>(begin) + i);
    std::copy_n(box, 4, sliced_boxes.row(i));
    bounds.unite({box[0], box[1], box[2], box[3]});
  }
  word.character_boxes = sliced_boxes;
  word.set_box(bounds);
  return word;
}

}  // namespace

void remove_leaders(Reading& reading) {
  std::u32string text = code_points(reading.text);
  const std::vector<bool> is_leader = find_leader_characters(text);
  if (!std::ranges::contains(is_leader, true)) return;
  std::vector<Word> words;
  size_t offset = 0;
  for (const Word& word : reading.words) {
    const std::u32string word_text = code_points(word.text);
    offset = text.find(word_text, offset);
    if (offset == std::u32string::npos) return;
    for (size_t begin = 0, end = 0; begin < word_text.size(); begin = ++end) {
      while (end < word_text.size() && !is_leader[offset + end]) ++end;
      if (end > begin) words.push_back(slice_word(word, begin, end));
    }
    offset += word_text.size();
  }
  for (size_t i = 0; i < text.size(); ++i) text[i] = is_leader[i] ? U' ' : text[i];
  reading.text = utf8(collapse_spaces(text));
  reading.words = std::move(words);
  reading.erase(&Reading::candidates);
}

}  // namespace midad
