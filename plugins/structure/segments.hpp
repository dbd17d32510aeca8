// Divides a page's text into segments, the candidates for cells, and groups them into rows.
#pragma once

#include <optional>

#include "structure/rules.hpp"

namespace midad::structure {

/// Narrower gaps do not divide segments. In line heights.
inline constexpr double min_gap_width = 0.42;

/// Ink on one baseline, without a wide gap or a vertical rule inside it.
struct Segment {
  double left, right, baseline;
  std::optional<size_t> line_index;                        ///< Absent for ink that the detector missed.
  std::vector<std::pair<double, double>> inner_gaps = {};  ///< Those wider than the gaps between digits.
  std::vector<size_t> merged_line_indices = {};            ///< Of the other lines that it covers parts of.

  double get_centre() const { return (left + right) / 2; }
};

struct TextRow {
  std::vector<Segment> segments;  ///< From left to right; never empty.
  double baseline = 0;            ///< The mean.

  /// Follows the row's curvature.
  double get_baseline(double x) const;
};

struct SegmentedPage {
  double line_height;
  Rules rules;                ///< Without the vertical rules that the text ignores, as on squared paper.
  std::vector<TextRow> rows;  ///< From top to bottom.

  /// Ink inside `pictures` is not taken for missed text.
  SegmentedPage(const RectifiedPage& page, const std::vector<cv::Rect2d>& pictures);

  /// The height at which a rule's presence is tested for a baseline.
  double get_text_middle(double baseline) const { return baseline - 0.25 * line_height; }
};

}  // namespace midad::structure
