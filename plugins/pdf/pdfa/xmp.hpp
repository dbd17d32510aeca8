// The document's XMP metadata, as far as PDF/A concerns it.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// Identifies the document as PDF/A-2b. Metadata that was PDF/A already is kept. Otherwise it is rebuilt from the
/// information dictionary and the old descriptive properties, since PDF/A allows only declared schemas.
void write_pdfa_metadata(QPDF& pdf);

void remove_pdfa_claim(QPDF& pdf);

}  // namespace midad
