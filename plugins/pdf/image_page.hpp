// Turns an image into a PDF page.
#pragma once

#include <midad/document.hpp>

#include "lib/image_io/image_file.hpp"
#include "pdf/spool.hpp"

namespace midad {

/// A new page that shows `image` without loss, at its physical size. `file_bytes` is needed if `image.is_plain_jpeg`.
PdfObject make_image_page(QPDF& pdf, const Spool& spool, const DecodedImage& image, std::string_view file_bytes);

}  // namespace midad
