// Finds photographs and dense drawings.
#pragma once

#include "structure/rectified_page.hpp"

namespace midad::structure {

/// The outline of each picture, in the scan's coordinates.
std::vector<Path> find_pictures(const RectifiedPage& page, const std::vector<Line>& scan_lines);

}  // namespace midad::structure
