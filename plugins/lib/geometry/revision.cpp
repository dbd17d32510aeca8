#include "lib/geometry/revision.hpp"

#include <functional>
#include <optional>

#include "lib/geometry/channels.hpp"
#include "lib/geometry/strip.hpp"
#include "lib/geometry/tracing.hpp"

namespace midad {
namespace {

double get_line_height(const Line& line) { return line.above + line.below; }

struct Gap {
  double left, right;
};

/// Returns the gaps wider than `min_width` line heights that have ink on both sides.
std::vector<Gap> find_gaps(const Line& line, const cv::Mat1b& ink_mask, double min_width) {
  std::vector<Gap> gaps;
  std::optional<int> last_ink_x;
  for (int x = std::max(0, cvCeil(line.baseline.front().x));
       x < std::min<double>(ink_mask.cols, line.baseline.back().x); ++x) {
    const double baseline = interpolate_y(line.baseline, x);
    bool has_ink = false;
    for (int y = std::max(0, cvRound(baseline - 0.6 * line.above)); y < std::min<double>(ink_mask.rows, baseline); ++y)
      has_ink |= ink_mask(y, x) != 0;
    if (has_ink && last_ink_x && x - *last_ink_x > min_width * get_line_height(line))
      gaps.push_back({1.0 * *last_ink_x, 1.0 * x});
    if (has_ink) last_ink_x = x;
  }
  return gaps;
}

bool is_gutter(const Gap& gap, const Line& line, const std::vector<Line>& lines) {
  const double height = get_line_height(line), y = interpolate_y(line.baseline, gap.left), tolerance = 0.5 * height;
  const auto is_within = [&](Point end, double left, double right) {
    return end.x > left && end.x < right && std::abs(end.y - y) < 5 * height;
  };
  int end_count = 0, start_count = 0;
  for (const Line& other : lines) {
    end_count += is_within(other.baseline.back(), gap.left - 2 * height, gap.right + tolerance);
    start_count += is_within(other.baseline.front(), gap.left - tolerance, gap.right + 2 * height);
  }
  return end_count >= 2 && start_count >= 2;
}

Line slice_line(Line line, double left, double right) {
  Path path{{left, interpolate_y(line.baseline, left)}};
  std::ranges::copy_if(line.baseline, std::back_inserter(path),
                       [&](Point point) { return point.x > left && point.x < right; });
  path.push_back({right, interpolate_y(line.baseline, right)});
  line.baseline = path;
  return line;
}

/// A range of inked columns, as offsets outwards from a line's end.
struct Blob {
  int begin, end;
  bool is_low;  ///< All its ink is near the baseline.
};

/// `side` is -1 for the left end, and 1 for the right.
std::vector<Blob> find_blobs_near_end(const Line& line, int side, const cv::Mat1b& ink_mask, double inner_range,
                                      double outer_range) {
  const Point end = side < 0 ? line.baseline.front() : line.baseline.back();
  const int top = std::max(cvRound(end.y - 0.7 * line.above), 0),
            bottom = std::min(cvRound(end.y + 0.2 * line.below) + 1, ink_mask.rows);
  std::vector<Blob> blobs;
  for (int offset = -cvRound(inner_range); offset < outer_range; ++offset) {
    const int x = cvRound(end.x) + side * offset;
    if (x < 0 || x >= ink_mask.cols) continue;
    int y = top;
    while (y < bottom && ink_mask(y, x) == 0) ++y;
    if (y >= bottom) continue;
    if (blobs.empty() || blobs.back().end < offset) blobs.push_back({offset, offset, true});
    blobs.back().end = offset + 1;
    blobs.back().is_low &= y > end.y - 0.3 * line.above;
  }
  return blobs;
}

/// Splits lines at the gaps for which `should_split(gap, line)` holds, unless a part would be short.
void split_lines(std::vector<Line>& lines, const cv::Mat1b& ink_mask, double min_gap_width,
                 const std::function<bool(const Gap&, const Line&)>& should_split) {
  std::vector<Line> parts;
  for (const Line& line : lines) {
    const double margin = 0.25 * get_line_height(line), end = line.baseline.back().x;
    double start = line.baseline.front().x;
    for (const Gap& gap : find_gaps(line, ink_mask, min_gap_width)) {
      const bool is_long_enough = std::min(gap.left - start, end - gap.right) > 4 * get_line_height(line);
      if (is_long_enough && should_split(gap, line))
        parts.push_back(slice_line(line, std::exchange(start, gap.right - margin), gap.left + margin));
    }
    parts.push_back(slice_line(line, start, end));
  }
  lines = std::move(parts);
}

}  // namespace

void split_at_gutters(std::vector<Line>& lines, const cv::Mat1b& ink_mask) {
  split_lines(lines, ink_mask, 0.7, [&](const Gap& gap, const Line& line) { return is_gutter(gap, line, lines); });
}

void split_at_channels(std::vector<Line>& lines, const cv::Mat1b& ink_mask) {
  split_lines(lines, ink_mask, 0.35, [&](const Gap& gap, const Line& line) {
    const int y = cvRound(interpolate_y(line.baseline, gap.left) - 0.4 * line.above);
    return is_whitespace_channel(ink_mask, {cvRound(gap.left) + 1, cvRound(gap.right)}, y, get_line_height(line));
  });
}

void fit_ends_to_ink(Line& line, const cv::Mat1b& ink_mask) {
  const double height = get_line_height(line), margin = 0.12 * height;
  for (const int side : {-1, 1}) {
    Point& end = side < 0 ? line.baseline.front() : line.baseline.back();
    const double length = line.baseline.back().x - line.baseline.front().x;
    const std::vector<Blob> blobs =
        find_blobs_near_end(line, side, ink_mask, std::min(1.5 * height, length / 2), 3 * height);
    auto next = std::ranges::find_if(blobs, [](const Blob& blob) { return blob.end > 0; });
    const auto is_dot = [&](const Blob& blob) { return blob.is_low && blob.end - blob.begin < 0.25 * height; };
    if (blobs.end() - next >= 3 && std::all_of(next, next + 3, is_dot)) {
      // A dotted leader follows, so the line ends before its first dot.
      while (next != blobs.begin() && is_dot(*(next - 1))) --next;
      if (next != blobs.begin()) end.x += side * std::min((next - 1)->end + margin, next->begin - 1.0);
      continue;
    }
    int extension = -1;
    for (; next != blobs.end() && next->begin - extension <= 0.22 * height; ++next) extension = next->end;
    // Ink that continues further is a rule or another line.
    if (extension > 0 && extension < height) end.x += side * (extension + margin);
  }
}

void limit_heights_by_spacing(std::span<Line> lines) {
  constexpr double max_above = 0.85, max_below = 0.42, min_fraction = 0.6;
  for (Line& line : lines) {
    const double left = line.baseline.front().x, right = line.baseline.back().x;
    double spacing_above = HUGE_VAL, spacing_below = HUGE_VAL;
    for (const Line& other : lines) {
      const double start = std::max(left, other.baseline.front().x), end = std::min(right, other.baseline.back().x);
      if (&other == &line || end - start < 0.4 * (right - left)) continue;
      const double offset =
          interpolate_y(other.baseline, (start + end) / 2) - interpolate_y(line.baseline, (start + end) / 2);
      double& spacing = offset < 0 ? spacing_above : spacing_below;
      spacing = std::min(spacing, std::abs(offset));
    }
    line.above = std::clamp(max_above * spacing_above, min_fraction * line.above, line.above);
    line.below = std::clamp(max_below * spacing_below, min_fraction * line.below, line.below);
  }
}

void add_headings(std::vector<Line>& lines, const std::vector<Line>& coarse_lines) {
  const double median_height = lines.empty() ? normalized_line_height : compute_median_height(lines);
  for (const Line& heading : coarse_lines) {
    const double left = heading.baseline.front().x, right = heading.baseline.back().x;
    if (get_line_height(heading) < 1.6 * median_height || right - left < 1.5 * get_line_height(heading)) continue;
    const auto covered = std::stable_partition(lines.begin(), lines.end(), [&](const Line& line) {
      const double x = (line.baseline.front().x + line.baseline.back().x) / 2,
                   offset_y = interpolate_y(heading.baseline, x) - interpolate_y(line.baseline, x);
      return x < left || x > right || offset_y > 0.6 * heading.above || offset_y < -0.6 * heading.below;
    });
    // A much longer line is body text, and the candidate heading is one tall word of it.
    const auto is_longer = [&](const Line& line) {
      return line.baseline.back().x - line.baseline.front().x > 1.3 * (right - left);
    };
    if (std::any_of(covered, lines.end(), is_longer)) continue;
    lines.erase(covered, lines.end());
    lines.push_back(heading);
  }
}

}  // namespace midad
