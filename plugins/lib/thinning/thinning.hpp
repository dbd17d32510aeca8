// Thins strokes to a width of one pixel.
#pragma once

#include <midad/types.hpp>

namespace midad {

enum class ThinningMethod { guo_hall, zhang_suen, zhang_wang, deutsch, rutovitz };

/// With `keeps_dots`, a component that a pass would delete entirely keeps its central pixel.
Binary thin_image(const Binary& image, ThinningMethod method = ThinningMethod::guo_hall, bool keeps_dots = true);

}  // namespace midad
