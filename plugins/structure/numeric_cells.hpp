// Corrects the cells of numeric columns, which a recogniser reads without the context of their column.
#pragma once

#include <midad/types.hpp>

namespace midad::structure {

/// Does nothing unless most of `lines`, those of one column, are numbers in ASCII digits. Then a lookalike letter in a
/// number becomes its digit, and a raised decimal point in the scan becomes ".".
void correct_numeric_column(const std::vector<Line*>& lines, const Image& scan);

}  // namespace midad::structure
