#include "lib/text/bidi.hpp"

#include <unicode/ubidi.h>

namespace midad {
namespace {

void check_status(UErrorCode status) {
  if (U_FAILURE(status)) throw Error(std::string("ICU: ") + u_errorName(status));
}

UCharDirection get_bidi_class(char32_t point) { return u_charDirection(static_cast<UChar32>(point)); }

struct LetterCounts {
  size_t rtl_count = 0, ltr_count = 0;

  void add_text(std::u32string_view points) {
    for (const char32_t point : points) {
      rtl_count += is_right_to_left(point);
      ltr_count += get_bidi_class(point) == U_LEFT_TO_RIGHT;
    }
  }
};

bool is_rtl_line(std::u32string_view points, bool is_rtl_base) {
  LetterCounts counts;
  counts.add_text(points);
  return (counts.rtl_count > 0) != (counts.ltr_count > 0) ? counts.rtl_count > 0 : is_rtl_base;
}

/// Reorders whole clusters, so that a mark still follows its base.
std::vector<VisualIndex> compute_visual_order(std::u32string_view points, bool is_rtl_base, UBiDiReorderingMode mode) {
  std::vector<VisualIndex> indices;
  indices.reserve(points.size());
  // Most lines run in one direction throughout.
  const auto has_base_direction = [&](char32_t point) {
    return is_rtl_base ? is_right_to_left(point) || point == U' ' : point < 0x590;
  };
  if (std::ranges::all_of(points, has_base_direction)) {
    for (size_t i = 0; i < points.size(); ++i)
      indices.push_back({is_rtl_base ? points.size() - 1 - i : i, is_rtl_base});
    return indices;
  }

  icu::UnicodeString bases;
  std::vector<std::u32string_view> clusters;  // By the index in `bases`; empty for the second half of a surrogate pair.
  for (size_t start = 0, end = 0; start < points.size(); start = end) {
    for (end = start + 1; end < points.size() && get_bidi_class(points[end]) == U_DIR_NON_SPACING_MARK;) ++end;
    clusters.push_back(points.substr(start, end - start));
    clusters.resize(static_cast<size_t>(bases.append(static_cast<UChar32>(points[start])).length()));
  }
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUBiDiPointer bidi(ubidi_open());
  ubidi_setReorderingMode(bidi.getAlias(), mode);
  ubidi_setPara(bidi.getAlias(), bases.getBuffer(), bases.length(), is_rtl_base ? 1 : 0, nullptr, &status);
  std::vector<int32_t> order(clusters.size());
  ubidi_getVisualMap(bidi.getAlias(), order.data(), &status);
  check_status(status);
  for (const int32_t index : order) {
    for (const char32_t& point : clusters[static_cast<size_t>(index)])
      indices.push_back(
          {static_cast<size_t>(&point - points.data()), ubidi_getLevelAt(bidi.getAlias(), index) % 2 == 1});
  }
  return indices;
}

std::u32string reorder_text(std::u32string_view points, bool is_rtl_base, UBiDiReorderingMode mode) {
  std::u32string reordered;
  for (const auto& [index, is_rtl] : compute_visual_order(points, is_rtl_base, mode))
    reordered += is_rtl ? get_mirror_glyph(points[index]) : points[index];
  return reordered;
}

std::u32string reverse_clusters(std::u32string_view visual) {
  std::u32string result;
  for (size_t end = visual.size(), start = end; end > 0; end = start) {
    for (--start; start > 0 && get_bidi_class(visual[start]) == U_DIR_NON_SPACING_MARK;) --start;
    result += get_mirror_glyph(visual[start]);
    result += visual.substr(start + 1, end - start - 1);
  }
  return result;
}

/// No inverse of the bidi algorithm is exact, so several are tried until one reorders to `visual` again.
std::u32string invert_layout(std::u32string_view visual, bool is_rtl_base) {
  const auto matches_visual = [&](const std::u32string& text) {
    return reorder_text(text, is_rtl_base, UBIDI_REORDER_DEFAULT) == visual;
  };
  // First, since it keeps a number with the Latin word on its left, as in "Windows 10".
  if (std::u32string text = reorder_text(visual, is_rtl_base, UBIDI_REORDER_DEFAULT); matches_visual(text)) return text;
  // Read from the right, the runs come in logical order, so numbers are judged by the letters that precede them.
  if (std::u32string text = reverse_clusters(reorder_text(reverse_clusters(visual), true, UBIDI_REORDER_DEFAULT));
      matches_visual(text))
    return text;
  if (std::u32string text = reorder_text(visual, is_rtl_base, UBIDI_REORDER_INVERSE_FOR_NUMBERS_SPECIAL);
      matches_visual(text))
    return text;
  return reorder_text(visual, is_rtl_base, UBIDI_REORDER_INVERSE_LIKE_DIRECT);
}

}  // namespace

std::vector<VisualIndex> get_visual_order(std::u32string_view text, bool is_rtl_base) {
  return compute_visual_order(text, is_rtl_line(text, is_rtl_base), UBIDI_REORDER_DEFAULT);
}

std::u32string to_visual(std::u32string_view text, bool is_rtl_base) {
  return reorder_text(text, is_rtl_line(text, is_rtl_base), UBIDI_REORDER_DEFAULT);
}

std::u32string to_logical(std::u32string_view visual, bool is_rtl_base) {
  return invert_layout(visual, is_rtl_line(visual, is_rtl_base));
}

bool is_mostly_right_to_left(const std::vector<std::string>& texts) {
  LetterCounts counts;
  for (const std::string& text : texts) counts.add_text(code_points(text));
  return counts.rtl_count > counts.ltr_count;
}

}  // namespace midad
