#include "lib/geometry/channels.hpp"

#include <algorithm>
#include <opencv2/imgproc.hpp>
#include <vector>

namespace midad {
namespace {

constexpr int step_height = 8;

/// Whether each of `columns` has more than a speck of ink in the `step_height` rows from `top`.
std::vector<bool> find_inked_columns(const cv::Mat1b& ink_mask, cv::Range columns, int top) {
  std::vector<bool> has_ink(static_cast<size_t>(columns.size()));
  for (int x = std::max(columns.start, 0); x < std::min(columns.end, ink_mask.cols); ++x) {
    int count = 0;
    for (int y = top; y < top + step_height; ++y) count += ink_mask(y, x) != 0;
    has_ink[static_cast<size_t>(x - columns.start)] = count >= 2;
  }
  return has_ink;
}

/// The widest inkless range within `search_range`.
cv::Range find_widest_gap(const std::vector<bool>& has_ink, cv::Range search_range) {
  cv::Range max_gap(0, 0);
  for (int start = search_range.start, x = start; x < search_range.end; ++x) {
    if (has_ink[static_cast<size_t>(x)]) start = x + 1;
    if (x + 1 - start > max_gap.size()) max_gap = {start, x + 1};
  }
  return max_gap;
}

}  // namespace

cv::Mat1b remove_vertical_rules(const cv::Mat1b& ink_mask, int min_length) {
  cv::Mat1b rules;
  cv::dilate(ink_mask, rules, cv::Mat::ones(1, 2, CV_8U));
  cv::morphologyEx(rules, rules, cv::MORPH_OPEN, cv::Mat::ones(min_length, 1, CV_8U));
  cv::dilate(rules, rules, cv::Mat::ones(1, 3, CV_8U));
  return ink_mask - rules;
}

bool is_whitespace_channel(const cv::Mat1b& ink_mask, cv::Range gap, int y, double line_height) {
  const int min_width = cvRound(0.35 * line_height), flank_width = cvRound(line_height);
  int left_ink_height = 0, right_ink_height = 0;
  for (const int direction : {-1, 1}) {
    cv::Range channel = gap;
    for (int step = direction > 0 ? 0 : 1; step * step_height < 12 * line_height; ++step) {
      const int top = y + direction * step * step_height;
      if (top < 0 || top + step_height > ink_mask.rows) break;
      const cv::Range columns(channel.start - flank_width, channel.end + flank_width);
      const std::vector<bool> has_ink = find_inked_columns(ink_mask, columns, top);
      // The channel may drift by one pixel in every third step.
      const int drift = step % 3 == 2;
      const cv::Range narrowed = find_widest_gap(has_ink, {flank_width - drift, flank_width + channel.size() + drift});
      if (narrowed.size() < min_width) break;
      // Sparse flanks do not count, since faint handwriting has accidental channels.
      const auto is_dense = [&](int start) {
        return std::count(has_ink.begin() + std::max(start, 0),
                          has_ink.begin() + std::min<ptrdiff_t>(start + flank_width, std::ssize(has_ink)),
                          true) >= 0.35 * flank_width;
      };
      left_ink_height += is_dense(narrowed.start - flank_width) ? step_height : 0;
      right_ink_height += is_dense(narrowed.end) ? step_height : 0;
      channel = narrowed + columns.start;
    }
  }
  const auto [min_height, max_height] = std::minmax(left_ink_height, right_ink_height);
  return max_height > 4.5 * line_height && min_height > 2.5 * line_height;
}

}  // namespace midad
