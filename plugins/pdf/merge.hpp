// Appends one PDF to another.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// Appends all pages of `source` to `target`, with their annotations, bookmarks, labels, attachments, layers and form
/// fields. Leaves `source` unusable. `target` reads the streams from the source's file when it is written.
void append_document(QPDF& target, QPDF& source);

}  // namespace midad
