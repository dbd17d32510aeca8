// Aligns a page's transcription to the recognised texts of its lines.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace midad {

inline constexpr size_t max_page_character_count = 30'000, max_page_line_count = 1000;

struct Transcription {
  std::u32string text;              ///< Normalised as a label is, with a space for each line break.
  std::vector<bool> is_line_break;  ///< For each character of `text`.

  explicit Transcription(std::string_view content);
};

struct LineAlignment {
  size_t begin = 0, end = 0;  ///< The range of the transcription.
  /// The range's text, plus the recognised hyphen if the line ends within a word.
  std::u32string text = {};
  /// For each character of `text`: the index of the corresponding, or else the nearest, recognised character.
  std::vector<size_t> recognized_indices = {};
  int score = 0;
};

/// Returns an alignment for each line, or nullopt if the line's text differs from the transcription or has an ambiguous
/// start or end. The ranges do not overlap, and may be in any order. Throws MIDAD_LIMIT_EXCEEDED above the limits.
std::vector<std::optional<LineAlignment>> align_lines(std::span<const std::u32string> recognized_lines,
                                                      const Transcription& transcription);

}  // namespace midad
