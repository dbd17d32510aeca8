// PDF/A-2b. Clause numbers in this directory are those of ISO 19005-2.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// Adds what the standard requires, and removes forbidden entries that do not affect the content. Throws if conforming
/// would lose content or change its appearance.
void convert_to_pdfa(QPDF& pdf);

}  // namespace midad
