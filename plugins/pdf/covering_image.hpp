// Finds an opaque image that hides all earlier content of a page.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// The offset in the page's content of the last image that certainly hides the whole page, or 0.
size_t find_covering_image(const PdfObject& page);

}  // namespace midad
