// Straightens a cropped line that slopes or curves.
#pragma once

#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

struct StraightLine {
  cv::Mat pixels;
  Affine to_source;  ///< Exact for a slope; for a curve, its best linear fit.
};

/// Shifts the columns of a black-on-white line along a parabola fitted to its ink (the pixels below `ink_threshold`),
/// and crops blobs far from that curve. Returns nothing if that would hardly reduce the ink's height.
std::optional<StraightLine> straighten_line(const cv::Mat& line, int ink_threshold);

}  // namespace midad
