// Renders a line of text to a coverage image.
#pragma once

#include "synth/fonts.hpp"
#include "synth/recipe.hpp"

namespace midad::synth {

/// The parameters of one writer or typesetting. Lengths are in ascender heights.
struct WriterStyle {
  size_t font = 0;
  double size = 36;  ///< The ascender height in pixels.
  double width = 1, slant = 0, ascender_scale = 1, descender_scale = 1, letter_gap = 0, word_gap = 1, arch = 0;
  double wobble = 0, spacing = 0;
  double weight = 0;                                        ///< From -1 to 1: the amount of stroke erosion or dilation.
  double pen = 0;                                           ///< The width of the simulated pen; 0 renders the outlines.
  double vowel_signs = 0, stretch = 0;                      ///< Probabilities per letter.
  bool merges_two_dots = false, merges_three_dots = false;  ///< Whether such a group is written as one stroke.
  bool pads_punctuation = false;

  /// Samples a style whose font covers the letters of `sample`.
  WriterStyle(const Recipe& recipe, const FontSet& fonts, std::u32string_view sample, Random& random);
};

struct RenderedLine {
  cv::Mat1b coverage;  ///< Cropped to the ink.
  std::vector<cv::Point2f> baseline;
};

/// Returns nothing if the image would exceed the size limit.
std::optional<RenderedLine> render_line(const FontSet& fonts, const WriterStyle& style, std::u32string_view text,
                                        bool is_rtl, Random& random);

/// Skeletonises `coverage`, and renders it with the style's pen.
cv::Mat1b render_pen_strokes(const cv::Mat1b& coverage, const WriterStyle& style, Random& random);

}  // namespace midad::synth
