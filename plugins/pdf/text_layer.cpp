#include "pdf/text_layer.hpp"

#include <format>
#include <ranges>

#include "lib/text/bidi.hpp"
#include "pdf/glyph_order.hpp"

namespace midad {
namespace {

constexpr size_t codes_per_font = 256, no_font = SIZE_MAX, values_per_box = 5;
constexpr double glyph_width = 0.5;

/// The number of right angles by which a line is rotated clockwise.
size_t count_quarter_turns(const ResolvedLine& line) {
  const double dx = line.baseline.back().x - line.baseline.front().x,
               dy = line.baseline.back().y - line.baseline.front().y;
  return std::abs(dx) >= std::abs(dy) ? (dx < 0 ? 2 : 0) : dy < 0 ? 3 : 1;
}

/// The mean extent of the line's polygon across its direction.
double measure_line_height(const ResolvedLine& line) {
  double twice_area = 0;
  for (size_t i = 0; i < line.polygon.size(); ++i) {
    const auto &a = line.polygon[i], &b = line.polygon[(i + 1) % line.polygon.size()];
    twice_area += a.x * b.y - a.y * b.x;
  }
  const int length = count_quarter_turns(line) % 2 == 0 ? line.box.width() : line.box.height();
  return std::abs(twice_area) / 2 / std::max(length, 1);
}

/// Keeps empty words, so that texts with equally many spaces give equally many.
std::vector<std::u32string> split_at_spaces(std::u32string_view text) {
  return text | std::views::split(U' ') | std::ranges::to<std::vector<std::u32string>>();
}

std::string format_utf16(std::u32string_view text) {
  std::string digits;
  const icu::UnicodeString units = to_icu(text);
  for (int32_t i = 0; i < units.length(); ++i) digits += std::format("{:04X}", unsigned{units[i]});
  return digits;
}

std::string make_to_unicode_map(std::u32string_view characters) {
  std::string map =
      "/CIDInit /ProcSet findresource begin 12 dict begin begincmap\n"
      "/CIDSystemInfo << /Registry (Adobe) /Ordering (UCS) /Supplement 0 >> def\n"
      "/CMapName /Adobe-Identity-UCS def /CMapType 2 def\n1 begincodespacerange <00> <FF> endcodespacerange\n";
  for (size_t code = 0; code < characters.size(); ++code)
    map += std::format("1 beginbfchar <{:02X}> <{}> endbfchar\n", code, format_utf16(characters.substr(code, 1)));
  return map + "endcmap CMapName currentdict /CMap defineresource pop end end\n";
}

}  // namespace

void clear_existing_words(ResolvedPage& page, std::span<const double> word_boxes) {
  // Much larger text, such as a watermark, lies across a line and is not that line.
  constexpr double max_height_ratio = 2.5;
  for (ResolvedRegion& region : page.regions) {
    for (ResolvedLine& line : region.lines) {
      const double line_height = measure_line_height(line);
      for (const auto box : word_boxes | std::views::chunk(values_per_box)) {
        const double left = box[0] * page.width, top = box[1] * page.height, right = box[2] * page.width,
                     bottom = box[3] * page.height;
        const bool is_vertical = box[4] != 0;
        const double height = is_vertical ? right - left : bottom - top;
        if (height > max_height_ratio * line_height) continue;
        // The margin covers the gaps between words.
        const double margin_x = is_vertical ? 0 : height / 2, margin_y = is_vertical ? height / 2 : 0;
        for (Word& word : line.words) {
          const Box word_box = word.get_box();
          const double x = (word_box.left + word_box.right) / 2.0, y = (word_box.top + word_box.bottom) / 2.0;
          const bool covers_word =
              x >= left - margin_x && x <= right + margin_x && y >= top - margin_y && y <= bottom + margin_y;
          const bool is_inside_word = (left + right) / 2 > word_box.left && (left + right) / 2 < word_box.right &&
                                      (top + bottom) / 2 > word_box.top && (top + bottom) / 2 < word_box.bottom &&
                                      height * max_height_ratio > line_height;
          if (covers_word || is_inside_word) word.text.clear();
        }
      }
    }
  }
}

int find_text_rotation(const ResolvedPage& page, std::span<const double> word_boxes) {
  std::array<ptrdiff_t, 4> word_counts{static_cast<ptrdiff_t>(word_boxes.size() / values_per_box)};
  for (const ResolvedRegion& region : page.regions) {
    for (const ResolvedLine& line : region.lines) {
      word_counts[count_quarter_turns(line)] +=
          std::ranges::count_if(line.words, [](const Word& word) { return !word.text.empty(); });
    }
  }
  return 90 * static_cast<int>(std::ranges::max_element(word_counts) - word_counts.begin());
}

std::string format_matrix(const Affine& matrix) {
  const auto& m = matrix.m;
  return std::format("{:.6f} {:.6f} {:.6f} {:.6f} {:.3f} {:.3f}", m[0], m[3], m[1], m[4], m[2], m[5]);
}

void TextLayer::select_font(size_t index) {
  if (index == std::exchange(font_index_, index)) return;
  while (fonts_.size() <= index) fonts_.push_back(pdf_.makeIndirectObject(PdfObject::newDictionary()));
  // The resources may be shared with pages that keep the fonts of an earlier run.
  std::string name;
  for (size_t suffix = index; name.empty(); ++suffix) {
    const std::string candidate = std::format("/MidadText{}", suffix);
    PdfObject existing = get_entry(font_resources_, candidate);
    if (existing.isNull() || existing.isSameObjectAs(fonts_[index])) name = candidate;
  }
  font_resources_.replaceKey(name, fonts_[index]);
  content_ += std::format("{} {:.1f} Tf ", name, font_size_);
}

void TextLayer::show_glyphs(std::u32string_view glyphs) {
  std::string digits;
  const auto flush_digits = [&] {
    if (!digits.empty()) content_ += std::format("<{}> Tj ", std::exchange(digits, {}));
  };
  for (const char32_t character : glyphs) {
    const auto [entry, is_new] = codes_.emplace(character, characters_.size());
    if (is_new) characters_ += character;
    if (entry->second / codes_per_font != font_index_) flush_digits();
    select_font(entry->second / codes_per_font);
    digits += std::format("{:02X}", entry->second % codes_per_font);
  }
  flush_digits();
}

/// Poppler extracts `actual_text`. PDFium, whose order of an /ActualText depends on its version, extracts `glyphs`:
/// it takes the innermost /ActualText and ignores an empty one, while Poppler takes only that of a /Span.
void TextLayer::draw_word(std::u32string_view glyphs, std::u32string_view actual_text) {
  // Single characters have no order for a viewer to misread, so the word is divided as finely as possible.
  const size_t unit_count = std::min(glyphs.size(), actual_text.size());
  const auto get_unit = [&](std::u32string_view text, size_t index) {
    const size_t begin = index * text.size() / unit_count;
    return text.substr(begin, (index + 1) * text.size() / unit_count - begin);
  };
  std::u32string unchanged;
  for (size_t i = 0; i < unit_count; ++i) {
    if (get_unit(glyphs, i) == get_unit(actual_text, i)) {
      unchanged += get_unit(glyphs, i);
      continue;
    }
    show_glyphs(std::exchange(unchanged, {}));
    content_ += std::format("/Span <</ActualText <FEFF{}>>> BDC /MidadGlyphs <</ActualText ()>> BDC ",
                            format_utf16(get_unit(actual_text, i)));
    show_glyphs(get_unit(glyphs, i));
    content_ += "EMC EMC ";
  }
  show_glyphs(unchanged);
}

void TextLayer::draw_words(std::vector<WordSpan> words, const Affine& frame, bool is_rtl_line) {
  if (words.empty()) return;
  const auto text =
      words | std::views::transform(&WordSpan::text) | std::views::join_with(U' ') | std::ranges::to<std::u32string>();
  const auto actual_texts = split_at_spaces(order_for_poppler(text, is_rtl_line, is_rtl_page_));
  const auto glyph_words = split_at_spaces(order_for_pdfium(text));
  std::ranges::stable_sort(words, {}, [](const WordSpan& word) { return word.start + word.end; });
  // Extractors take a narrow gap for no space, and a wide one for a new column.
  for (auto&& [previous, next] : words | std::views::pairwise) {
    const double middle = (previous.end + next.start) / 2,
                 gap = std::clamp(next.start - previous.end, 0.2 * font_size_, 0.4 * font_size_);
    previous.end = middle - gap / 2;
    next.start = middle + gap / 2;
  }
  for (size_t i = 0; i < words.size(); ++i) {
    // Reordering can move a space to the end of the line. PDFium merges it with the placeholder.
    const std::u32string glyphs = glyph_words[i].empty() ? U" " : glyph_words[i];
    const double scale = std::max(words[i].end - words[i].start, 0.05 * font_size_) /
                         (glyph_width * font_size_ * static_cast<double>(glyphs.size()));
    content_ +=
        std::format("{} Tm {:.2f} Tz ", format_matrix(frame.after({{1, 0, words[i].start, 0, 1, 0}})), 100 * scale);
    const std::u32string separator = i + 1 < words.size() ? U" " : U"";
    if (glyphs == actual_texts[i]) {
      show_glyphs(glyphs + separator);
    } else {
      draw_word(glyphs, actual_texts[i]);
      show_glyphs(separator);
    }
    content_ += '\n';
  }
}

std::string TextLayer::draw_page(const ResolvedPage& page, const PdfObject& font_resources) {
  const auto lines = page.regions | std::views::transform(&ResolvedRegion::lines) | std::views::join;
  font_resources_ = font_resources;
  is_rtl_page_ =
      is_mostly_right_to_left(lines | std::views::transform(&Line::text) | std::ranges::to<std::vector<std::string>>());
  content_.clear();
  for (const ResolvedLine& line : lines) {
    const Point first_point = line.baseline.front(), last_point = line.baseline.back();
    // Extractors reorder the words of a sloping line, so the text is level through the middle of the baseline.
    const Point direction = std::array<Point, 4>{{{1, 0}, {0, 1}, {-1, 0}, {0, -1}}}[count_quarter_turns(line)];
    const Affine frame{{direction.x, direction.y, (first_point.x + last_point.x) / 2.0, direction.y, -direction.x,
                        (first_point.y + last_point.y) / 2.0}},
        to_frame = frame.inverse();
    font_size_ = std::max(0.7 * measure_line_height(line), 2.0);
    font_index_ = no_font;
    std::vector<WordSpan> words;
    for (const Word& word : line.words) {
      // No text may extend across a word that was cleared.
      if (word.text.empty()) draw_words(std::exchange(words, {}), frame, line.is_rtl());
      const auto [start, end] = std::ranges::minmax(
          get_corners(word.get_box()) | std::views::transform([&](Point corner) { return to_frame(corner).x; }));
      // A classifier's result is one word that may contain spaces.
      const std::u32string text = code_points(word.text);
      const auto get_position = [&](size_t index) {
        const double fraction = static_cast<double>(index) / static_cast<double>(text.size());
        return std::lerp(start, end, line.is_rtl() ? 1 - fraction : fraction);
      };
      for (const auto part : text | std::views::split(U' ')) {
        const auto offset = static_cast<size_t>(part.begin() - text.begin());
        const auto [first, last] = std::ranges::minmax({get_position(offset), get_position(offset + part.size())});
        if (!part.empty()) words.push_back({first, last, {part.begin(), part.end()}});
      }
    }
    draw_words(std::move(words), frame, line.is_rtl());
  }
  return content_.empty() ? "" : "BT 3 Tr\n" + content_ + "ET\n";
}

void TextLayer::finish_fonts() {
  for (size_t index = 0; index < fonts_.size(); ++index) {
    const std::u32string characters = characters_.substr(index * codes_per_font, codes_per_font);
    const std::string width = std::format("{}", 1000 * glyph_width), bounds = std::format("0 -250 {} 1000", width);
    std::string widths, names;
    for (size_t code = 0; code < characters.size(); ++code) {
      widths += width + " ";
      names += "/blank";
    }
    PdfObject entries = PdfObject::parse(
        std::format("<< /Type /Font /Subtype /Type3 /FontBBox [{}] /FontMatrix [0.001 0 0 0.001 0 0] /Resources << >> "
                    "/CharProcs << >> /FirstChar 0 /LastChar {} /Widths [{}] /Encoding << /Type /Encoding /Differences "
                    "[0 {}] >> >>",
                    bounds, characters.size() - 1, widths, names));
    // PDFium drops a lone glyph that has no bounds.
    entries.getKey("/CharProcs").replaceKey("/blank", pdf_.newStream(std::format("{} 0 {} d1\n", width, bounds)));
    entries.replaceKey("/ToUnicode", pdf_.newStream(make_to_unicode_map(characters)));
    for (const auto& [key, value] : entries.getDictAsMap()) fonts_[index].replaceKey(key, value);
  }
}

}  // namespace midad
