// Distinguishes fragments of a form's frame from text.
#pragma once

#include "lib/geometry/ink.hpp"

namespace midad {

inline bool is_flat(const Box& box) { return box.height() <= 2 + box.width() / 25; }

/// True for a flat component within `edge_margin` pixels of the top or bottom, or a vertical rule of full height.
inline bool is_frame_fragment(const Box& box, int image_height, double edge_margin, int min_rule_length) {
  const bool is_vertical_rule =
      box.width() <= 2 + box.height() / 25 && box.height() == image_height && box.height() >= min_rule_length;
  const bool is_along_edge =
      (box.bottom <= edge_margin || box.top >= image_height - edge_margin) && box.width() >= 4 * box.height();
  return is_vertical_rule || (is_flat(box) && is_along_edge);
}

}  // namespace midad
