// The layers of a synthetic page, and the placement of text lines on them.
#pragma once

#include "synth/line_renderer.hpp"
#include "synth/page.hpp"

namespace midad::synth {

struct TextImage : RenderedLine {
  std::u32string text;
  double size = 0;  ///< The ascender height in pixels.

  double get_width() const { return coverage.cols; }
};

/// x increases in reading direction: a right-to-left page is composed mirrored, and `finish` mirrors it back.
class PageCanvas {
 public:
  /// Coverage images. Under a non-zero pixel of `dark_areas`, text is lighter than its background.
  cv::Mat1b text, graphics, dark_areas;

  PageCanvas(cv::Size size, const TextSampler& text_sampler, const FontSet& fonts, Random& random);

  /// The coverage is empty if the line exceeds the renderer's size limit.
  TextImage render_text(const WriterStyle& style, const std::u32string& content);
  /// Renders corpus text of at most `width` pixels. `is_justified` stretches a nearly full line to that width.
  TextImage render_words(const WriterStyle& style, double width, bool is_justified = false);
  /// Places the start of the baseline at `origin`, rotated clockwise by `angle` radians. Skips a line that does not
  /// fit on the page.
  void add_line(const TextImage& image, cv::Point2d origin, double angle = 0);
  /// Draws text that is no line of the page, such as a watermark, into `graphics`.
  void add_unlabelled_text(const TextImage& image, cv::Point2d origin, double angle, double opacity);
  /// Moves all text so far to the verso, from where it shows through.
  void move_text_to_verso();
  size_t get_line_count() const { return lines_.size(); }

  /// Returns the lines, with the combined coverage as `pixels`.
  RenderedPage finish() &&;

 private:
  const TextSampler& text_sampler_;
  const FontSet& fonts_;
  Random& random_;
  std::map<size_t, double> mean_advances_;  ///< By font index, in ascender heights.
  std::vector<std::pair<Line, std::u32string>> lines_;
};

}  // namespace midad::synth
