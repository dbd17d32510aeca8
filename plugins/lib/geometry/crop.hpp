// Distinguishes a crop of one line or word from a page.
#pragma once

#include <midad/types.hpp>
#include <optional>

namespace midad {

/// Returns a line that covers the image if its ink forms a single text row. In such a crop, diacritics can outnumber
/// the letters, so component sizes do not give the scale.
std::optional<Line> detect_single_line(const Image& scan);

}  // namespace midad
