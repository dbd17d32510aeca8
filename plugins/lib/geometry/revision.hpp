// Corrects detection errors that are caused by the network's limited receptive field.
#pragma once

#include "lib/geometry/scale.hpp"

namespace midad {

/// Splits lines that cross a narrow gutter at which neighbouring lines end and start. `lines` are upright, in the
/// pixels of `ink_mask`.
void split_at_gutters(std::vector<Line>& lines, const cv::Mat1b& ink_mask);

/// Splits lines at vertical channels of white space, which also finds gutters that all neighbouring lines cross.
void split_at_channels(std::vector<Line>& lines, const cv::Mat1b& ink_mask);

/// Extends the ends of an upright `line` over a letter or punctuation mark that they cut or narrowly miss, and retracts
/// them from dotted leaders.
void fit_ends_to_ink(Line& line, const cv::Mat1b& ink_mask);

/// Reduces the heights of upright lines that would include the letters of the lines above and below.
void limit_heights_by_spacing(std::span<Line> lines);

/// Inserts the `coarse_lines` that are much taller than the median of `lines`, replacing the lines that they cover.
void add_headings(std::vector<Line>& lines, const std::vector<Line>& coarse_lines);

}  // namespace midad
