// Invisible text on a page, for searching and copying.
#pragma once

#include <map>

#include "lib/page_export/resolved_page.hpp"
#include "pdf/objects/qpdf.hpp"

namespace midad {

/// Clears the text of the words that the page already has as born-digital text, whose `word_boxes` come from the PDF
/// reader.
void clear_existing_words(ResolvedPage& page, std::span<const double> word_boxes);

/// The clockwise rotation, in degrees, of most of the words. Those in `word_boxes` count as upright.
int find_text_rotation(const ResolvedPage& page, std::span<const double> word_boxes);

/// Its fonts are of Type 3 with empty glyphs, so it embeds no font file and serves any script.
class TextLayer {
 public:
  explicit TextLayer(QPDF& pdf) : pdf_(pdf) {}

  /// The content stream, in the scan's pixels; empty without words. Adds the fonts that it uses to `font_resources`.
  std::string draw_page(const ResolvedPage& page, const PdfObject& font_resources);
  /// Completes the fonts, once all text is drawn.
  void finish_fonts();

 private:
  struct WordSpan {
    double start, end;
    std::u32string text;
  };

  void draw_words(std::vector<WordSpan> words, const Affine& frame, bool is_rtl_line);
  void draw_word(std::u32string_view glyphs, std::u32string_view actual_text);
  void show_glyphs(std::u32string_view glyphs);
  void select_font(size_t index);

  QPDF& pdf_;
  std::u32string characters_;  ///< In the order of their codes, which continue from font to font.
  std::map<char32_t, size_t> codes_;
  std::vector<PdfObject> fonts_;

  // The state of the page that is being drawn.
  std::string content_;
  PdfObject font_resources_;
  bool is_rtl_page_ = false;
  size_t font_index_ = 0;
  double font_size_ = 0;
};

/// The six operands of cm and Tm.
std::string format_matrix(const Affine& matrix);

}  // namespace midad
