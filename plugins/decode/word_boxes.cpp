#include "decode/word_boxes.hpp"

#include "lib/text/bidi.hpp"

namespace midad {
namespace {

Box compute_page_box(const Affine& to_page, double left, double right) {
  Box box;
  for (const Point corner : {Point{left, 0}, {right, 0}, {left, 1}, {right, 1}}) {
    const Point point = to_page(corner);
    const auto x = std::max(0, static_cast<int32_t>(std::lround(point.x))),
               y = std::max(0, static_cast<int32_t>(std::lround(point.y)));
    box.unite({x, y, x, y});
  }
  return box;
}

/// A character's box extends from its frame half way to its neighbours, and at a word's end by 0.75 of the mean pitch.
std::vector<Box> compute_character_boxes(const Scores& scores, const std::vector<bool>& is_space,
                                         std::span<const AlignedCharacter> alignment) {
  const Grid<float>& frames = scores.log_probabilities;
  const Affine to_page = frames.to_page();
  const auto get_centre = [&](size_t i) { return alignment[i].frame + 0.5; };
  const size_t count = alignment.size();
  const double end_extent =
      count > 1 ? 0.75 * (get_centre(count - 1) - get_centre(0)) / static_cast<double>(count - 1) : frames.height();
  std::vector<Box> boxes(count);
  for (size_t i = 0; i < count; ++i) {
    double left = std::max(get_centre(i) - end_extent, 0.0),
           right = std::min<double>(get_centre(i) + end_extent, frames.height());
    if (i > 0 && !is_space[i - 1]) left = (get_centre(i - 1) + get_centre(i)) / 2;
    if (i > 1 && is_space[i - 1]) left = std::max(left, (get_centre(i - 2) + get_centre(i)) / 2);
    if (i + 1 < count && !is_space[i + 1]) right = (get_centre(i) + get_centre(i + 1)) / 2;
    if (i + 2 < count && is_space[i + 1]) right = std::min(right, (get_centre(i) + get_centre(i + 2)) / 2);
    boxes[i] = compute_page_box(to_page, left, right);
  }
  return boxes;
}

}  // namespace

std::vector<Word> locate_words(const Scores& scores, std::u32string_view text,
                               std::span<const AlignedCharacter> alignment) {
  const std::vector<VisualIndex> order = get_visual_order(text, scores.right_to_left);
  std::vector<bool> is_space(order.size());
  std::vector<size_t> visual_indices(order.size());
  for (size_t i = 0; i < order.size(); ++i) {
    is_space[i] = text[order[i].index] == U' ';
    visual_indices[order[i].index] = i;
  }
  const std::vector<Box> boxes = compute_character_boxes(scores, is_space, alignment);

  std::vector<Word> words;
  for (const std::u32string_view characters : words_of(text)) {
    const std::u32string composed = normalize(characters);
    const auto word_indices =
        std::span(visual_indices).subspan(static_cast<size_t>(characters.data() - text.data()), characters.size());
    if (word_indices.empty()) continue;
    Word& word = words.emplace_back();
    word.text = utf8(composed);
    word.confidence = 1;
    Box bounds = boxes[word_indices[0]];
    std::vector<Box> character_boxes;
    size_t composed_mark_count = characters.size() - std::min(composed.size(), characters.size());
    for (size_t i = 0; i < characters.size(); ++i) {
      word.confidence = std::min(word.confidence, alignment[word_indices[i]].confidence);
      bounds.unite(boxes[word_indices[i]]);
      // NFC composes a base character and its mark into one code point.
      if (composed_mark_count > 0 && i > 0 && is_mark(characters[i])) {
        --composed_mark_count;
      } else {
        character_boxes.push_back(boxes[word_indices[i]]);
      }
    }
    word.set_box(bounds);
    if (character_boxes.size() != composed.size()) continue;
    Grid<int32_t> grid(4, static_cast<int>(character_boxes.size()));
    for (int i = 0; i < grid.height(); ++i) {
      const Box& box = character_boxes[static_cast<size_t>(i)];
      std::ranges::copy(std::array{box.left, box.top, box.right, box.bottom}, grid.row(i));
    }
    word.character_boxes = grid;
  }
  return words;
}

}  // namespace midad
