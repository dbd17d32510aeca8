// Relates a layout's coordinates to the pixels of its image.
#pragma once

#include "input/layout_file.hpp"
#include "lib/image_io/image_file.hpp"

namespace midad {

/// Scales `layout` to the pixels of `image`, and throws if their shapes differ. A layout from a program that ignores
/// the orientation tag is in the stored pixels: `image` then gets those, and the result is true.
bool fit_layout(Layout& layout, DecodedImage& image);

/// The median distance between consecutive baselines, or 0 if there are none.
double estimate_line_spacing(const std::vector<LayoutLine>& lines);

}  // namespace midad
