// Converts between logical order and visual order, the left-to-right sequence of symbols on the page.
#pragma once

#include <midad/unicode.hpp>

namespace midad {

/// The code points of `text` from left to right as the Unicode bidi algorithm lays them out, with brackets
/// mirrored, and each combining mark after its base. A line with letters of only one direction takes that
/// direction; any other takes the base direction `is_rtl_base`.
std::u32string to_visual(std::u32string_view text, bool is_rtl_base);

struct VisualIndex {
  size_t index;  ///< In the logical text.
  bool is_rtl;   ///< It is part of a right-to-left run.
};
/// The source of each code point of `to_visual`.
std::vector<VisualIndex> get_visual_order(std::u32string_view text, bool is_rtl_base);

/// The inverse of to_visual. If two texts have the same visual order, it returns one of them.
std::u32string to_logical(std::u32string_view visual, bool is_rtl_base);

/// Whether right-to-left letters outnumber left-to-right ones.
bool is_mostly_right_to_left(const std::vector<std::string>& texts);

inline bool is_right_to_left(char32_t point) {
  const UCharDirection direction = u_charDirection(static_cast<UChar32>(point));
  return direction == U_RIGHT_TO_LEFT || direction == U_RIGHT_TO_LEFT_ARABIC;
}
inline char32_t get_mirror_glyph(char32_t point) {
  return static_cast<char32_t>(u_charMirror(static_cast<UChar32>(point)));
}

}  // namespace midad
