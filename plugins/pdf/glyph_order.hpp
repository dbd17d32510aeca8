// Text extractors turn a line's glyphs back into logical order, each by its own approximation of the bidi algorithm.
// These functions invert them: they give the characters, from left to right, that are extracted as `text`.
// `text` has single spaces between its words, and each result has as many spaces.
#pragma once

#include <string>

namespace midad {

/// Poppler takes its direction from the majority of the page's letters, and does not mirror brackets. The result has
/// empty directional embeddings where a space or a punctuation mark would otherwise change sides.
std::u32string order_for_poppler(std::u32string_view text, bool is_rtl_line, bool is_rtl_page);

/// PDFium reverses runs of one bidi class, and mirrors brackets.
std::u32string order_for_pdfium(std::u32string_view text);

}  // namespace midad
