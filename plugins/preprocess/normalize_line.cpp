#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/geometry/levels.hpp"
#include "preprocess/frame.hpp"
#include "preprocess/polarity.hpp"
#include "preprocess/straighten.hpp"

namespace midad {
namespace {

struct NormalizeLine {
  static constexpr auto name = "normalize_line";
  static constexpr auto summary =
      "Converts a line to black on white at full contrast, and scales it to a fixed height, preserving its aspect "
      "ratio.";
  static constexpr int max_width = 32000, ink_threshold = 170;
  int height = 48;
  bool should_trim = true, should_trim_frame = false, should_straighten = false, uses_border_level = false;

  void declare(Params& p) {
    p.add("height", height, "Height of the result in pixels.").range(8, 256);
    p.add("trim", should_trim, "Crop empty margins first, and add a fixed margin at each end.");
    p.add("trim_frame", should_trim_frame,
          "Ignore specks, stains, grain and fragments of a form's frame when cropping.");
    p.add("straighten", should_straighten, "Straighten a sloping or curved line first, and ignore specks far from it.");
    p.add("paper_from_border", uses_border_level,
          "If ink and paper cover similar areas, as with bold signs, take the paper level from the border.");
  }

  Image operator()(const Image& line) const {
    const Histogram histogram(line);
    const IntensityRange levels =
        uses_border_level ? find_levels_by_border(view(line), histogram) : IntensityRange(histogram);
    if (levels.is_blank() || (should_trim_frame && is_bare_paper(view(line), histogram, levels)))
      return {height, height, 255};
    cv::Mat contrasted;
    const double gain = 255.0 / (levels.paper - levels.ink);
    view(line).convertTo(contrasted, CV_8U, gain, -gain * levels.ink);
    Affine to_page = line.to_page();
    if (const auto straight = should_straighten ? straighten_line(contrasted, ink_threshold) : std::nullopt) {
      contrasted = straight->pixels;
      to_page = to_page.after(straight->to_source);
    }
    const cv::Rect box = should_trim ? compute_text_bounds(contrasted) : cv::Rect({}, contrasted.size());

    if (box.empty()) return {height, height, 255};

    const double scale = static_cast<double>(height) / box.height;
    if (box.width * scale > max_width)
      throw Error("the line would be more than " + std::to_string(max_width) + " pixels wide", MIDAD_LIMIT_EXCEEDED);
    const int width = std::max(1, cvRound(box.width * scale)), margin = should_trim ? height / 6 : 0;
    Image result(width + 2 * margin, height, 255);
    cv::Mat inner = view(result).colRange(margin, margin + width);
    cv::resize(contrasted(box), inner, inner.size(), 0, 0, scale < 0.6 ? cv::INTER_AREA : cv::INTER_LINEAR);

    const double inverse_scale_x = static_cast<double>(box.width) / width;
    result.set_to_page(to_page.after(
        {{inverse_scale_x, 0, box.x - margin * inverse_scale_x, 0, 1 / scale, static_cast<double>(box.y)}}));
    return result;
  }

 private:
  /// Detects stains, which have no sharp edges, and grain, which is symmetric in brightness and has uniform gradients.
  static bool is_bare_paper(const cv::Mat& line, const Histogram& histogram, const IntensityRange& levels) {
    const int contrast = std::abs(levels.paper - levels.ink), lag = 1 + line.rows / 24;
    if (contrast > 90 || line.cols <= 4 * lag) return false;
    cv::Mat gradients;
    cv::absdiff(line.colRange(lag, line.cols), line.colRange(0, line.cols - lag), gradients);
    const Histogram gradient_histogram(from_mat<Image>(gradients));
    const int max_gradient = gradient_histogram.get_quantile(1 - IntensityRange::get_tail_fraction(gradient_histogram));
    const double tail_fraction = IntensityRange::get_tail_fraction(histogram);
    const int opposite_contrast =
        std::abs(histogram.get_quantile(levels.ink < levels.paper ? 1 - tail_fraction : tail_fraction) - levels.paper);
    return max_gradient < 10 ||
           (opposite_contrast > 0.7 * contrast && max_gradient < 7 * gradient_histogram.get_quantile(0.5));
  }

  /// Returns an empty box if `ink` contains only specks and rules.
  static cv::Rect find_text_components(const cv::Mat& ink) {
    const Binary mask = from_mat<Binary>(ink & 1);
    cv::Rect bounds;
    bool has_text = false;
    for (const auto& [box, area] : Components(extract_runs(mask)).items) {
      const double edge_margin = 0.1 * ink.rows;
      const bool is_speck =
          area <= 2 || (box.height() <= 2 && (box.bottom <= edge_margin || box.top >= ink.rows - edge_margin));
      if (is_speck || is_frame_fragment(box, ink.rows, edge_margin, 64)) continue;
      bounds |= cv::Rect(box.left, box.top, box.width(), box.height());
      has_text |= !is_flat(box) || (box.width() < 0.8 * ink.cols && area > 12);
    }
    return has_text ? bounds : cv::Rect();
  }

  /// On clean paper, extends `text_bounds` to faint diacritics directly above or below it.
  static cv::Rect include_faint_marks(const cv::Rect& text_bounds, const cv::Mat& line, const cv::Mat& dark_mask) {
    const int search_radius = text_bounds.height / 4;
    const cv::Rect search_area = cv::Rect(text_bounds.x, text_bounds.y - search_radius, text_bounds.width,
                                          text_bounds.height + 2 * search_radius) &
                                 cv::Rect({}, line.size());
    if (search_area.height <= text_bounds.height) return text_bounds;
    const cv::Mat faint_mask = line(search_area) < 220;
    if (cv::countNonZero(faint_mask) > 2 * cv::countNonZero(dark_mask(search_area))) return text_bounds;
    cv::Rect bounds = text_bounds;
    for (const auto& [box, area] : Components(extract_runs(from_mat<Binary>(faint_mask & 1))).items) {
      const bool is_unclipped = box.top > 0 && box.bottom < search_area.height;
      if (is_unclipped && area > 1 && box.width() < text_bounds.height)
        bounds |= cv::Rect(box.left, box.top, box.width(), box.height()) + search_area.tl();
    }
    return bounds;
  }

  /// Returns the ink's bounding box with padding. Short words, which may lack ascenders, and dashes get more padding.
  cv::Rect compute_text_bounds(const cv::Mat& line) const {
    const cv::Mat dark_mask = line < ink_threshold;
    const cv::Rect ink = should_trim_frame ? include_faint_marks(find_text_components(dark_mask), line, dark_mask)
                                           : cv::boundingRect(dark_mask);
    if (ink.empty()) return {};
    const int short_word_height = ink.width < 8 * ink.height ? std::min(line.rows / 2, ink.height * 3 / 2) : 0;
    const int padded_height = std::max({ink.height * 9 / 8, short_word_height, 12});
    const int padding_y = (padded_height - ink.height + 1) / 2, padding_x = padded_height / 16;
    return cv::Rect(ink.x - padding_x, ink.y - padding_y, ink.width + 2 * padding_x, ink.height + 2 * padding_y) &
           cv::Rect(0, 0, line.cols, line.rows);
  }
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::NormalizeLine)
