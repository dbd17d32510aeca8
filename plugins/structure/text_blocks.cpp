#include "structure/text_blocks.hpp"

#include <midad/unicode.hpp>
#include <ranges>

namespace midad::structure {
namespace {

/// The height of a larger font, relative to the body's.
constexpr double min_heading_scale = 1.3;

/// The typical line of a page, and the area of its main text.
struct BodyText {
  double line_height = 0;
  cv::Rect2d bounds;

  explicit BodyText(const std::vector<PlacedLine>& lines) {
    std::vector<double> heights;
    double max_width = 0;
    for (const PlacedLine& line : lines) {
      // Weighted by length, in steps of eight letters.
      heights.insert(heights.end(), 1 + static_cast<size_t>(line.letter_count) / 8, line.height);
      if (line.is_horizontal) max_width = std::max(max_width, line.bounds.width);
    }
    line_height = compute_median(std::move(heights));
    for (const PlacedLine& line : lines) {
      if (line.is_horizontal && line.bounds.width >= std::min(0.5 * max_width, 9 * line_height)) bounds |= line.bounds;
    }
  }
};

std::vector<Block> split_run(const std::vector<PlacedLine>& lines, const std::vector<size_t>& run) {
  std::vector<double> pitches, starts;
  for (const auto& [upper, lower] : run | std::views::pairwise) {
    const double pitch = lines[lower].baseline - lines[upper].baseline;
    if (pitch > 0.5 * lines[lower].height) pitches.push_back(pitch);
    starts.push_back(lines[lower].get_start());
  }
  const double typical_pitch = compute_quantile(pitches, 0.4), margin = compute_median(starts);
  const double end = unite_bounds(lines, run).br().x;
  std::vector<Block> blocks(1);
  for (const size_t index : run) {
    if (!blocks.back().lines.empty()) {
      const PlacedLine &line = lines[index], &previous = lines[blocks.back().lines.back()];
      const double pitch = line.baseline - previous.baseline, indent = (line.get_start() - margin) / line.height;
      const auto [smaller, larger] = std::minmax(line.height, previous.height);
      const bool is_indented = indent > 0.7 && indent < 4 &&
                               std::abs(previous.get_start() - margin) < 0.4 * line.height &&
                               previous.get_end() < end - 2 * line.height && line.get_end() > previous.get_end();
      if (pitch > 0.5 * smaller &&
          (larger > min_heading_scale * smaller || pitch > 1.45 * typical_pitch || is_indented))
        blocks.emplace_back();
    }
    blocks.back().lines.push_back(index);
  }
  return blocks;
}

class BlockClassifier {
 public:
  BlockClassifier(const std::vector<PlacedLine>& lines, const cv::Rect2d& page_bounds)
      : lines_(lines), page_bounds_(page_bounds), body_(lines) {}

  /// `next` is the following block, or null.
  RegionType classify_block(const Block& block, const Block* next) const {
    using enum RegionType;
    const cv::Rect2d bounds = unite_bounds(lines_, block.lines);
    const double height =
        std::ranges::min(block.lines | std::views::transform([&](size_t i) { return lines_[i].height; }));
    const bool is_large = height >= min_heading_scale * body_.line_height;
    if (is_margin_note(block, bounds)) return margin_note;
    if (!is_large && bounds.height < 2.8 * height && page_bounds_.height > 20 * body_.line_height) {
      constexpr double margin_fraction = 0.1;
      const double position = (bounds.y + bounds.height / 2 - page_bounds_.y) / page_bounds_.height;
      if (position < margin_fraction && is_outermost(bounds, true)) return header;
      if (position > 1 - margin_fraction && is_outermost(bounds, false)) return footer;
    }
    if (block.lines.size() > 3 || lines_[block.lines.front()].letter_count < 2) return paragraph;
    return is_large || (block.lines.size() == 1 && next && is_title(lines_[block.lines.front()], *next)) ? heading
                                                                                                         : paragraph;
  }

 private:
  bool is_margin_note(const Block& block, const cv::Rect2d& bounds) const {
    const double tolerance = 0.5 * body_.line_height;
    const bool is_beside = bounds.br().x < body_.bounds.x + tolerance || bounds.x > body_.bounds.br().x - tolerance;
    return is_beside && body_.bounds.height > 2.5 * body_.line_height &&
           (!lines_[block.lines.front()].is_horizontal ||
            (bounds.width < 0.4 * body_.bounds.width && bounds.br().y > body_.bounds.y &&
             bounds.y < body_.bounds.br().y));
  }

  /// Whether all other text lies beside `bounds`, or well below it (with `is_top`) or above it.
  bool is_outermost(const cv::Rect2d& bounds, bool is_top) const {
    return std::ranges::all_of(lines_, [&](const PlacedLine& line) {
      const double gap = is_top ? line.bounds.y - bounds.br().y : bounds.y - line.bounds.br().y;
      const double centre = line.bounds.y + line.bounds.height / 2;
      return gap > 0.9 * body_.line_height || (centre > bounds.y && centre < bounds.br().y);
    });
  }

  /// A short line in the body's size, without final punctuation, directly above a paragraph.
  bool is_title(const PlacedLine& line, const Block& next) const {
    const cv::Rect2d next_bounds = unite_bounds(lines_, next.lines);
    const std::u32string text = code_points(line.line.text);
    const double gap = (next_bounds.y - line.bounds.br().y) / line.height;
    return next.lines.size() >= 2 && gap > -0.5 && gap < 3 && line.bounds.width < 0.7 * next_bounds.width &&
           line.get_start() > next_bounds.x - line.height && line.get_start() < next_bounds.x + next_bounds.width / 2 &&
           !u_ispunct(static_cast<UChar32>(text.back())) && !u_islower(static_cast<UChar32>(text.front()));
  }

  const std::vector<PlacedLine>& lines_;
  cv::Rect2d page_bounds_;
  BodyText body_;
};

}  // namespace

std::vector<Block> group_text_blocks(const std::vector<PlacedLine>& lines, const std::vector<std::vector<size_t>>& runs,
                                     const cv::Rect2d& page_bounds) {
  std::vector<Block> blocks;
  for (const auto& run : runs) blocks.append_range(split_run(lines, run));
  const BlockClassifier classifier(lines, page_bounds);
  for (size_t i = 0; i < blocks.size(); ++i)
    blocks[i].region.type = classifier.classify_block(blocks[i], i + 1 < blocks.size() ? &blocks[i + 1] : nullptr);
  return blocks;
}

}  // namespace midad::structure
