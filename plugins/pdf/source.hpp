// Opens a PDF file with qpdf, and describes the geometry of its pages.
#pragma once

#include <midad/types.hpp>

#include "pdf/objects/qpdf.hpp"

namespace midad {

/// Whether the file has a PDF header, or else the extension .pdf and no image's signature.
bool is_pdf_file(const std::string& path);
/// Whether a file in memory has a PDF header in its first KiB, and no image's signature.
bool is_pdf_content(const Value& content);

/// Throws with the cause, also for a file that needs a password. Pages get their inherited attributes.
std::shared_ptr<QPDF> open_pdf(const std::shared_ptr<InputSource>& input);
/// Opens the bytes `content` if they are present, and `path` otherwise.
std::shared_ptr<QPDF> open_pdf(const std::string& path, const Value& content);

/// The fields that the PDF reader adds to a `Document` for the PDF writer.
struct PdfPageInfo : RecordView<PdfPageInfo> {
  bool is_from_pdf = false, has_invisible_text = false;
  /// For each word of visible text: left, top, right and bottom as fractions of the page, and 1 if it is vertical.
  std::vector<double> word_boxes;

  PdfPageInfo() = default;
  explicit PdfPageInfo(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("pdf", &PdfPageInfo::is_from_pdf);
    visit("pdf_invisible_text", &PdfPageInfo::has_invisible_text);
    visit("pdf_word_boxes", &PdfPageInfo::word_boxes);
  }
};

Affine to_affine(const PdfObject::Matrix& matrix);

/// What a viewer shows of a page: its crop box within its media box, rotated by its /Rotate.
struct PageView {
  PdfObject::Rectangle box;  ///< In user space.
  int rotation;              ///< 0, 90, 180 or 270.
  double user_unit;          ///< Points in a unit of user space.
  double width, height;      ///< In user space units, after rotation.
  Affine to_user_space;      ///< From a unit square with y down.

  explicit PageView(QPDFPageObjectHelper page);
  /// A page dictionary with this geometry, and without contents.
  PdfObject make_page() const;
};

}  // namespace midad
