#include "pdf/glyph_order.hpp"

#include <ranges>

#include "lib/text/bidi.hpp"

namespace midad {
namespace {

constexpr char32_t ltr_embedding = 0x202A, rtl_embedding = 0x202B, pop_embedding = 0x202C;

enum class BidiClass { left, right, numeric, mark, neutral };

BidiClass get_bidi_class(char32_t point) {
  switch (u_charDirection(static_cast<UChar32>(point))) {
    case U_LEFT_TO_RIGHT:
      return BidiClass::left;
    case U_RIGHT_TO_LEFT:
    case U_RIGHT_TO_LEFT_ARABIC:
      return BidiClass::right;
    case U_EUROPEAN_NUMBER:
    case U_EUROPEAN_NUMBER_SEPARATOR:
    case U_EUROPEAN_NUMBER_TERMINATOR:
    case U_ARABIC_NUMBER:
    case U_COMMON_NUMBER_SEPARATOR:
      return BidiClass::numeric;
    case U_DIR_NON_SPACING_MARK:
    case U_BOUNDARY_NEUTRAL:
      return BidiClass::mark;
    default:
      return BidiClass::neutral;
  }
}

/// Whether Poppler starts a section of this direction at `point`.
bool starts_section(char32_t point, bool is_rtl) {
  const BidiClass type = get_bidi_class(point);
  return is_rtl ? type == BidiClass::right : type == BidiClass::left || type == BidiClass::numeric;
}

}  // namespace

std::u32string order_for_poppler(std::u32string_view text, bool is_rtl_line, bool is_rtl_page) {
  // Poppler scans a line in the page's direction, and reverses each section of the opposite direction. Such a section
  // starts at a strong character, and extends to the next strong character of the page's direction.
  std::vector<bool> is_opposite(text.size());
  for (const auto& [index, is_rtl] : get_visual_order(text, is_rtl_line))
    is_opposite[index] = (is_rtl && !starts_section(text[index], false)) != is_rtl_page;
  for (size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] == U' ') is_opposite[i] = is_opposite[i - 1] && is_opposite[i + 1];
  }
  const char32_t page_embedding = is_rtl_page ? rtl_embedding : ltr_embedding,
                 opposite_embedding = is_rtl_page ? ltr_embedding : rtl_embedding;
  std::u32string glyphs;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    while (end < text.size() && is_opposite[end] == is_opposite[begin]) ++end;
    const std::u32string_view section = text.substr(begin, end - begin);
    if (!is_opposite[begin]) {
      glyphs += section;
      continue;
    }
    if (!starts_section(section.back(), !is_rtl_page)) glyphs += {opposite_embedding, pop_embedding};
    glyphs.append(section.rbegin(), section.rend());
    if (end < text.size() && !starts_section(text[end], is_rtl_page)) glyphs += {page_embedding, pop_embedding};
  }
  if (is_rtl_page) std::ranges::reverse(glyphs);
  return glyphs;
}

std::u32string order_for_pdfium(std::u32string_view text) {
  const auto get_class = [](char32_t point) {
    return get_bidi_class(point) == BidiClass::mark ? BidiClass::numeric : get_bidi_class(point);
  };
  auto runs = text | std::views::chunk_by([&](char32_t a, char32_t b) { return get_class(a) == get_class(b); }) |
              std::ranges::to<std::vector<std::u32string>>();
  const auto count_runs = [&](BidiClass type) {
    return std::ranges::count(runs, type, [&](const std::u32string& run) { return get_class(run.front()); });
  };
  const bool is_rtl_line = count_runs(BidiClass::right) >= std::max(count_runs(BidiClass::left), ptrdiff_t{1});
  bool is_rtl = is_rtl_line;
  for (std::u32string& run : runs) {
    const BidiClass type = get_class(run.front());
    if (type == BidiClass::left || type == BidiClass::right) is_rtl = type == BidiClass::right;
    if (!is_rtl || type == BidiClass::numeric) continue;
    std::ranges::reverse(run);
    std::ranges::transform(run, run.begin(), get_mirror_glyph);
  }
  if (is_rtl_line) std::ranges::reverse(runs);
  return runs | std::views::join | std::ranges::to<std::u32string>();
}

}  // namespace midad
