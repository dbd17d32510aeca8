#include "decode/transcript.hpp"

#include <unicode/utf8.h>

#include "decode/word_boxes.hpp"
#include "lib/ctc/likelihood.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

std::string_view get_symbol(const Scores& scores, const Emission& emission) {
  return scores.alphabet.items()[static_cast<size_t>(emission.label - 1)].text();
}

std::u32string get_visual_text(const Scores& scores, std::span<const Emission> path) {
  std::string visual;
  for (const Emission& emission : path) visual += get_symbol(scores, emission);
  return collapse_spaces(code_points(visual));
}

}  // namespace

int find_boundary(const Grid<float>& frames, const Emission& left, const Emission& right) {
  constexpr float min_active_log_probability = -4;
  int begin = left.frame + 1, end = right.frame;
  while (begin < end &&
         frames.at(left.label, begin) > std::max(min_active_log_probability, frames.at(right.label, begin)))
    ++begin;
  while (begin < end && frames.at(right.label, end - 1) > min_active_log_probability) --end;
  return (begin + end) / 2;
}

bool has_unknown_character(const Grid<float>& frames, std::u32string_view characters, int begin, int end) {
  const size_t label = characters.find(unknown_character);
  for (int frame = begin; frame < end && label != std::u32string_view::npos; ++frame) {
    const std::span row(frames.row(frame), characters.size());
    if (row[label] > row[0] && row[label] >= std::ranges::max(row)) return true;
  }
  return false;
}

std::u32string decode_greedy_characters(const Scores& scores) {
  const std::u32string characters = get_label_characters(scores);
  std::u32string text;
  for (const Emission& emission : collapse_labels(find_best_labels(scores.log_probabilities)))
    text += characters[static_cast<size_t>(emission.label)];
  return text;
}

double WordSpan::compute_log_likelihood(const Grid<float>& frames, std::span<const Emission> path) const {
  return std::min(0.0, midad::compute_log_likelihood(frames, begin_frame, end_frame, path.subspan(begin, end - begin)));
}

std::vector<WordSpan> split_words(const Scores& scores, std::span<const Emission> path) {
  const Grid<float>& frames = scores.log_probabilities;
  std::vector<WordSpan> words;
  for (size_t first = 0, last = 0; first < path.size(); first = last + 1) {
    for (last = first; last < path.size() && get_symbol(scores, path[last]) != " ";) ++last;
    if (last == first) continue;
    const size_t begin = first > 0 ? first - 1 : 0, end = std::min(last + 1, path.size());
    words.push_back({begin, end, first, last - first,
                     begin > 0 ? find_boundary(frames, path[begin - 1], path[begin]) : 0,
                     end < path.size() ? find_boundary(frames, path[end - 1], path[end]) : frames.height()});
  }
  return words;
}

std::u32string get_label_characters(const Scores& scores) {
  if (static_cast<size_t>(scores.log_probabilities.width()) != scores.alphabet.size() + 1)
    throw Error("the column count of the scores does not match their alphabet");
  std::u32string characters(1, 0);
  for (const Value& character : scores.alphabet.items()) {
    UChar32 point = 0;
    U8_GET_OR_FFFD(reinterpret_cast<const uint8_t*>(character.text().data()), 0, 0, -1, point);
    characters += static_cast<char32_t>(point);
  }
  return characters;
}

std::u32string decode_text(const Scores& scores, std::span<const Emission> path) {
  return normalize(to_logical(get_visual_text(scores, path), scores.right_to_left));
}

Reading make_path_reading(const Scores& scores, std::span<const Emission> path) {
  const Grid<float>& frames = scores.log_probabilities;
  const auto is_space = [&](size_t i) { return get_symbol(scores, path[i]) == " "; };
  const std::u32string characters = get_label_characters(scores);
  std::vector<double> confidences(path.size());
  double log_probability = 0;
  // Each word and its trailing spaces are scored on their own frames, which keeps the time linear in the line's length.
  int begin = 0;
  for (size_t first = 0, last = 0; first < path.size(); first = last) {
    for (last = first + 1; last < path.size() && (is_space(last) || !is_space(last - 1));) ++last;
    const int end = last < path.size() ? find_boundary(frames, path[last - 1], path[last]) : frames.height();
    const double word_log_probability =
        has_unknown_character(frames, characters, begin, end)
            ? -HUGE_VAL
            : std::min(0.0, compute_log_likelihood(frames, begin, end, path.subspan(first, last - first)));
    log_probability += word_log_probability;
    std::ranges::fill(std::span(confidences).subspan(first, last - first), std::exp(word_log_probability));
    begin = end;
  }
  return assemble_reading(scores, path, confidences, std::exp(log_probability));
}

Reading assemble_reading(const Scores& scores, std::span<const Emission> path, std::span<const double> confidences,
                         double line_confidence) {
  std::u32string visual;
  std::vector<AlignedCharacter> alignment;
  for (size_t i = 0; i < path.size(); ++i) {
    for (const char32_t character : code_points(get_symbol(scores, path[i]))) {
      if (character == U' ' && (visual.empty() || visual.back() == U' ')) continue;
      visual += character;
      alignment.push_back({path[i].frame, confidences[i]});
    }
  }
  if (visual.ends_with(U' ')) {
    visual.pop_back();
    alignment.pop_back();
  }
  if (visual.empty()) return {};
  const std::u32string logical = to_logical(visual, scores.right_to_left);
  Reading reading(utf8(normalize(logical)), line_confidence);
  reading.words = locate_words(scores, logical, alignment);
  return reading;
}

}  // namespace midad
