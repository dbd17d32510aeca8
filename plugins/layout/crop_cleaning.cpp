#include "layout/crop_cleaning.hpp"

#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>
#include <ranges>

#include "lib/geometry/ink.hpp"
#include "lib/geometry/levels.hpp"

namespace midad {
namespace {

/// The rows from `top` to `bottom`, in units of the height above the baseline; at least one.
cv::Mat1b get_band(const cv::Mat1b& crop, double baseline_y, double top, double bottom) {
  const int first_row = std::clamp(cvRound(baseline_y * (1 + top)), 0, crop.rows - 1);
  return crop.rowRange(first_row, std::clamp(cvRound(baseline_y * (1 + bottom)), first_row + 1, crop.rows));
}

/// After inversion, the page around a dark band is a large dark component at the crop's border.
void erase_band_surroundings(cv::Mat1b& crop, const CropLevels& levels) {
  const Runs runs = extract_runs(from_mat<Binary>((crop < levels.background - 0.3 * levels.contrast) & 1));
  const Components components(runs);
  cv::Mat1b mask(crop.size(), 0);
  for (const auto [run, label] : std::views::zip(runs, components.run_labels)) {
    const Box& box = components.items[label].box;
    const bool touches_border = box.top == 0 || box.bottom == crop.rows;
    if (box.height() == crop.rows || (touches_border && box.width() > 2 * crop.rows))
      std::fill_n(&mask(run.y, run.begin), run.length(), 255);
  }
  cv::dilate(mask, mask, cv::Mat());
  crop.setTo(levels.background, mask);
}

/// Keeps the components that overlap `rows` whole. Erases the others, and those that belong to the lines above and
/// below: they touch the border without reaching this line's letters. Crops the result to what remains.
CleanCrop isolate_line(const cv::Mat1b& crop, cv::Range rows, double baseline_y) {
  const CropLevels levels = measure_crop_levels(crop.rowRange(rows), baseline_y - rows.start);
  const Runs runs = extract_runs(from_mat<Binary>((crop < levels.background - 0.3 * levels.contrast) & 1));
  const Components components(runs);
  const double core_top = std::lerp(baseline_y, rows.start, 0.5), core_bottom = baseline_y + 0.04 * rows.size();
  cv::Mat1b own_ink(crop.size(), 0), foreign_ink(crop.size(), 0);
  cv::Range kept_rows = rows;
  for (const auto [run, label] : std::views::zip(runs, components.run_labels)) {
    const Box& box = components.items[label].box;
    const bool touches_border = box.top == 0 || box.bottom == crop.rows;
    if (touches_border && (box.bottom < core_top || box.top > core_bottom)) {
      std::fill_n(&foreign_ink(run.y, run.begin), run.length(), 255);
    } else if (!touches_border && box.bottom > rows.start && box.top < rows.end) {
      std::fill_n(&own_ink(run.y, run.begin), run.length(), 255);
      kept_rows = {std::min(kept_rows.start, box.top - 1), std::max(kept_rows.end, box.bottom + 1)};
    }
  }
  cv::dilate(own_ink, own_ink, cv::Mat());
  cv::dilate(foreign_ink, foreign_ink, cv::Mat());
  foreign_ink.rowRange(0, rows.start).setTo(255);
  foreign_ink.rowRange(rows.end, crop.rows).setTo(255);
  foreign_ink.setTo(0, own_ink);
  cv::Mat1b isolated = crop.rowRange(kept_rows).clone();
  isolated.setTo(levels.background, foreign_ink.rowRange(kept_rows));
  return {isolated, kept_rows.start};
}

/// The background is the morphological closing with a kernel that is wider than any stroke.
cv::Mat1b flatten_background(const cv::Mat1b& crop, cv::Range rows, double baseline_y, int contrast) {
  const int kernel_size = std::max(5, cvRound(0.4 * rows.size()) | 1);
  cv::Mat1b background;
  cv::morphologyEx(crop, background, cv::MORPH_CLOSE, cv::Mat::ones(kernel_size, kernel_size, CV_8U));
  const Histogram histogram(from_mat<Image>(get_band(background.rowRange(rows), baseline_y - rows.start, -0.6, 0)));
  if (histogram.get_quantile(0.95) - histogram.get_quantile(0.05) < 0.25 * contrast) return crop;
  cv::Mat1b flattened;
  cv::divide(crop, cv::max(background, 1), flattened, histogram.get_quantile(0.95));
  return flattened;
}

/// Amplifies each stretch whose darkest ink is faint but well above the paper's noise.
cv::Mat1b restore_faded_ink(const cv::Mat1b& crop, double baseline_y) {
  const Histogram histogram(from_mat<Image>(crop));
  const int paper = histogram.get_quantile(0.6), noise = histogram.get_quantile(0.95) - paper;
  cv::Mat1b darkest;
  cv::reduce(get_band(crop, baseline_y, -0.6, 0), darkest, 0, cv::REDUCE_MIN);
  cv::erode(darkest, darkest, cv::Mat::ones(1, cvRound(0.6 * crop.rows) | 1, CV_8U));
  const double full_contrast = paper - Histogram(from_mat<Image>(darkest)).get_quantile(0.2);
  const double min_contrast = std::max({0.12 * full_contrast, 5.0 * noise, 12.0});
  const auto is_faded = [&](uint8_t level) {
    return paper - level > min_contrast && paper - level < 0.5 * full_contrast;
  };
  if (std::ranges::count_if(darkest, is_faded) < 0.7 * crop.rows) return crop;
  cv::Mat1f gains(darkest.size());
  std::ranges::transform(darkest, gains.begin(), [&](uint8_t level) {
    return static_cast<float>(paper - level > min_contrast ? std::max(0.9 * full_contrast / (paper - level), 1.0) : 1);
  });
  cv::blur(gains, gains, {cvRound(0.3 * crop.rows) | 1, 1});
  cv::Mat1b ink;
  cv::multiply(paper - crop, cv::repeat(gains, crop.rows, 1), ink, 1, CV_8U);
  return paper - cv::min(ink, std::max(full_contrast, 1.0));
}

cv::Mat make_notch_kernel(const cv::Mat1b& crop) {
  const int size = std::max(3, cvRound(crop.rows / 20.0) | 1);
  return cv::Mat::ones(size, size, CV_8U);
}

}  // namespace

CropLevels measure_crop_levels(const cv::Mat1b& crop, double baseline_y) {
  const int median = Histogram(from_mat<Image>(get_band(crop, baseline_y, -0.9, 0.25))).get_quantile(0.5);
  const Histogram core(from_mat<Image>(get_band(crop, baseline_y, -0.65, 0)));
  const int dark_contrast = median - core.get_quantile(0.03), light_contrast = core.get_quantile(0.97) - median;
  if (light_contrast <= 2 * dark_contrast + 20) return {median, dark_contrast};
  // Very bold dark text also has a dark median, but light rows directly below its baseline.
  const int level_below = Histogram(from_mat<Image>(get_band(crop, baseline_y, 0.08, 0.2))).get_quantile(0.5);
  if (level_below > median + light_contrast / 2) return {median + light_contrast, light_contrast + dark_contrast};
  return {median, -light_contrast};
}

CleanCrop clean_crop(const cv::Mat1b& crop, cv::Range rows, double baseline_y) {
  const cv::Mat1b strip = crop.rowRange(rows);
  const CropLevels levels = measure_crop_levels(strip, baseline_y - rows.start);
  if (std::abs(levels.contrast) < IntensityRange::min_contrast) return {strip, rows.start};
  if (levels.contrast < 0) {
    cv::Mat1b inverted = 255 - strip;
    erase_band_surroundings(inverted, {255 - levels.background, -levels.contrast});
    return {inverted, rows.start};
  }
  const auto [isolated, top] =
      isolate_line(flatten_background(crop, rows, baseline_y, levels.contrast), rows, baseline_y);
  return {restore_faded_ink(isolated, baseline_y - top), top};
}

bool has_broken_strokes(const cv::Mat1b& crop, const CropLevels& levels) {
  // The notch density is per ink area of one squared crop height. Solid print has less than 100.
  constexpr double min_crop_height = 28, min_notch_density = 135;
  if (crop.rows < min_crop_height || levels.contrast < IntensityRange::min_contrast) return false;
  const cv::Mat1b ink = crop < levels.background - levels.contrast / 2.0;
  cv::Mat1b notches;
  cv::morphologyEx(ink, notches, cv::MORPH_BLACKHAT, make_notch_kernel(crop));
  const auto notch_count = static_cast<double>(Components(extract_runs(from_mat<Binary>(notches & 1))).items.size());
  // The lower bound on the area excludes thin pen strokes, whose density is high too.
  cv::Mat1b inked_columns;
  cv::reduce(ink, inked_columns, 0, cv::REDUCE_MAX);
  const double ink_area = std::max<double>(cv::countNonZero(ink), 0.16 * crop.rows * cv::countNonZero(inked_columns));
  return notch_count * crop.rows * crop.rows > min_notch_density * ink_area;
}

cv::Mat1b thicken_strokes(const cv::Mat1b& crop) {
  cv::Mat1b thickened;
  cv::erode(crop, thickened, make_notch_kernel(crop));
  cv::GaussianBlur(thickened, thickened, {}, crop.rows / 50.0);
  return thickened;
}

}  // namespace midad
