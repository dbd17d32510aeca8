// Parses content streams.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

struct Operation {
  std::string name;
  std::vector<PdfObject> operands;
  size_t begin = 0, end = 0;  ///< Byte offsets in the decoded content.

  /// Null if `index` is out of range.
  PdfObject get_operand(size_t index) const { return index < operands.size() ? operands[index] : PdfObject::newNull(); }
  bool shows_text() const { return name == "Tj" || name == "TJ" || name == "'" || name == "\""; }
  bool paints_path() const {
    return name.size() <= 2 && std::string_view("fFBbSs").contains(name[0]) && (name.size() == 1 || name[1] == '*');
  }
};

/// `owner` is a page, or a stream that holds content.
void for_each_operation(PdfObject owner, const std::function<void(const Operation&)>& visit);

}  // namespace midad
