// Separates drop capitals from the lines beside them.
#pragma once

#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

/// Finds the components of `ink_mask` that span the starts of two or more `lines`, from the top of the first to the
/// baseline of the last. Each becomes a line of its own, and the lines beside it start after it.
void separate_drop_capitals(std::vector<Line>& lines, const cv::Mat1b& ink_mask);

}  // namespace midad
