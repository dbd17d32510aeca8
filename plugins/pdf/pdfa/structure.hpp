// The requirements of PDF/A-2 on the catalog, the pages and their annotations.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

void conform_catalog(PdfObject catalog);
/// Does not check the page's content streams.
void conform_page(PdfObject page);

}  // namespace midad
