// Normalises the polarity, background and contrast of a line's crop.
#pragma once

#include <opencv2/core.hpp>

namespace midad {

struct CropLevels {
  int background = 0;
  int contrast = 0;  ///< The background level minus the ink level; negative for light text.
};

/// `baseline_y` is the row of the baseline in `crop`.
CropLevels measure_crop_levels(const cv::Mat1b& crop, double baseline_y);

struct CleanCrop {
  cv::Mat1b pixels;
  int top = 0;  ///< The row of the input at which `pixels` starts.
};

/// `rows` are the line's own rows of `crop`, which has a margin above and below them. Inverts light text and erases the
/// page around its band. For dark text, removes highlighting, shadows and parts of adjacent lines, includes strokes
/// that extend into the margin, and restores faded stretches.
CleanCrop clean_crop(const cv::Mat1b& crop, cv::Range rows, double baseline_y);

/// True if dark strokes have many small gaps or notches, as those of a dot-matrix printer do.
bool has_broken_strokes(const cv::Mat1b& crop, const CropLevels& levels);
/// Dilates and smooths dark strokes.
cv::Mat1b thicken_strokes(const cv::Mat1b& crop);

}  // namespace midad
