// Finds what a page draws, and removes its invisible text.
#pragma once

#include <midad/types.hpp>
#include <optional>

#include "pdf/objects/qpdf.hpp"

namespace midad {

struct DrawnImage {
  PdfObject stream;
  Affine placement;  ///< From the unit square to user space. The largest one, if the image is drawn repeatedly.

  double get_area() const { return std::abs(placement.m[0] * placement.m[4] - placement.m[1] * placement.m[3]); }
};

/// The content of a page or form XObject without its invisible text. Nested forms are included.
struct VisibleContent {
  std::optional<std::string> edited_data;  ///< The new content stream, if it differs.
  PdfObject resources;                     ///< With only the fonts and XObjects that the content uses.
  std::map<QPDFObjGen, DrawnImage> images;
  bool had_invisible_text = false, has_text = false;
  bool has_graphics = false;  ///< Paths, shadings or inline images.
};

/// Text is invisible in rendering mode 3, with a fill opacity of 0, or under an opaque image that covers the page.
/// Leaves pages and forms unchanged, since others may share them: its results refer to edited copies of the forms.
class InvisibleTextFilter {
 public:
  VisibleContent filter_page(const PdfObject& page);

 private:
  class Pass;
  struct Form {
    PdfObject copy;
    VisibleContent content;
  };
  /// By the form, the owner of its resources, the text rendering mode that it inherits, and whether it is hidden
  /// by the fill opacity or by an image.
  std::map<std::tuple<QPDFObjGen, QPDFObjGen, bool, bool, bool>, Form> forms_;
};

}  // namespace midad
