// Copies one page into a PDF of its own, for Poppler. On the whole file, Poppler's time and memory for a page grow with
// the pages before it and with the resources that they share.
#pragma once

#include "pdf/source.hpp"

namespace midad {

struct IsolatedPage {
  std::shared_ptr<Buffer> file;  ///< Without the page's invisible text.
  std::vector<std::shared_ptr<Buffer>> jpeg_images;
  PageView view;
  double pixels_per_unit = 0;  ///< The resolution at which to render it.
  bool had_invisible_text = false, has_visible_text = false, has_annotations = false;

  IsolatedPage(QPDF& source, size_t index);
};

}  // namespace midad
