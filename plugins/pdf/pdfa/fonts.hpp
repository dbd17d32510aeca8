// The requirements of PDF/A-2 on fonts: ISO 19005-2, 6.2.11.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// The strings that are shown in one font.
struct FontUsage {
  PdfObject font;
  std::set<std::string> visible_strings;
};

/// Repairs the font's dictionaries, or throws. A font that shows only invisible text need not be embedded.
void conform_font(const FontUsage& usage);

}  // namespace midad
