// Converts a page's plain transcription to line ground truth.
#include <format>
#include <midad/alignment.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>
#include <ranges>

#include "align/text_alignment.hpp"
#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

/// Returns a box for each character of the line's text; none if its words do not spell that text.
std::vector<Box> get_character_boxes(const Line& line) {
  std::vector<Box> boxes;
  for (const Word& word : line.words) {
    if (!boxes.empty()) boxes.emplace_back();
    const size_t count = code_points(word.text).size();
    const auto sides = word.character_boxes ? word.character_boxes.elements<int32_t>() : std::span<const int32_t>();
    for (size_t i = 0; i < 4 * count; i += 4)
      boxes.push_back(sides.size() == 4 * count ? Box{sides[i], sides[i + 1], sides[i + 2], sides[i + 3]}
                                                : word.get_box());
  }
  if (boxes.size() != code_points(line.text).size()) boxes.clear();
  return boxes;
}

/// Each word has the box of the recognised characters that it is aligned to.
std::vector<Word> locate_words(const Line& line, const LineAlignment& alignment) {
  const std::vector<Box> boxes = get_character_boxes(line);
  std::vector<Word> words;
  if (boxes.empty()) return words;
  for (const std::u32string_view text : words_of(alignment.text)) {
    const auto offset = static_cast<size_t>(text.data() - alignment.text.data());
    Box bounds;
    for (const size_t index : std::span(alignment.recognized_indices).subspan(offset, text.size()))
      bounds.unite(boxes[index] == Box() && index > 0 ? boxes[index - 1] : boxes[index]);
    Word& word = words.emplace_back();
    word.text = utf8(text);
    word.confidence = 1;
    word.set_box(bounds);
  }
  return words;
}

/// Crops as the reader of ALTO and PAGE files does, so that training on those files gives the same samples.
Image crop_layout_line(const Image& scan, const Line& line) {
  const Line geometry = measure_line(to_points(line.baseline), to_points(line.polygon), line.above + line.below);
  Image image = crop_line(view(scan), transform_line(geometry, scan.to_page().inverse()));
  image.set_to_page(scan.to_page().after(image.to_page()));
  return image;
}

size_t count_visible_characters(std::u32string_view text) {
  return text.size() - static_cast<size_t>(std::ranges::count(text, U' '));
}

struct AlignText {
  static constexpr auto name = "align_text";
  static constexpr auto summary =
      "Gives each recognised line of a page its part of the page's transcription, and omits lines that do not match.";
  std::string pipeline = "auto";

  void declare(Params& p) {
    p.add("pipeline", pipeline,
          "The page pipeline with which `train` and `align` find the lines for a line pipeline. A trained line "
          "pipeline becomes its variable `recognizer`.");
  }

  Alignment operator()(const Image& scan, const Page& page, const std::string& text) const {
    const Transcription transcription(text);
    std::vector<std::u32string> recognized_lines;
    recognized_lines.reserve(page.lines.size());
    for (const Line& line : page.lines) recognized_lines.push_back(code_points(line.text));
    Alignment result;
    result.character_count = count_visible_characters(transcription.text);
    for (const auto& [line, alignment] : std::views::zip(page.lines, align_lines(recognized_lines, transcription))) {
      if (!alignment) continue;
      result.images.push_back(catching([&] { return Value(crop_layout_line(scan, line)); }));
      result.aligned_character_count += count_visible_characters(
          std::u32string_view(transcription.text).substr(alignment->begin, alignment->end - alignment->begin));
      Line& aligned = result.lines.emplace_back(line);
      if (aligned.id.empty()) aligned.id = std::format("line_{}", &line - page.lines.data() + 1);
      aligned.text = utf8(alignment->text);
      aligned.words = locate_words(line, *alignment);
      aligned.confidence = 1;
      aligned.rejected = false;
      aligned.review_status = ReviewStatus::checked;
      aligned.erase(&Line::candidates);
    }
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(AlignText)

}  // namespace midad
