#include "layout/drop_capitals.hpp"

#include <midad/unicode.hpp>
#include <ranges>

#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

/// The index of the topmost line that starts beside `initial`, if at least two lines do.
std::optional<size_t> find_first_indented_line(const Line& initial, const std::vector<Line>& lines) {
  std::optional<size_t> first_index;
  double min_offset_y = HUGE_VAL;
  int indented_count = 0;
  for (const auto [index, line] : std::views::enumerate(lines)) {
    const Points points = to_points(line.baseline);
    const double height = line.above + line.below, length = cv::norm(points.back() - points.front());
    if (initial.above < 1.3 * height || length < 4 * height) continue;
    const cv::Point2d along = (points.back() - points.front()) / length;
    const cv::Point2d offset = points.front() - to_points(initial.baseline).back();
    const double offset_y = along.cross(offset);
    if (std::abs(offset.dot(along)) > 1.5 * height || offset_y > 0.5 * height ||
        offset_y < -initial.above + 0.3 * height)
      continue;
    ++indented_count;
    if (offset_y < std::exchange(min_offset_y, std::min(min_offset_y, offset_y))) first_index = index;
  }
  return indented_count >= 2 ? first_index : std::nullopt;
}

void prepend_letter(Reading& reading, const Reading& initial, char32_t letter) {
  const std::string prefix = utf8(std::u32string(1, letter));
  reading.text.insert(0, prefix);
  reading.erase(&Reading::candidates);
  if (reading.words.empty()) return;
  Word& word = reading.words.front();
  word.text.insert(0, prefix);
  Box bounds = word.get_box();
  for (const Word& initial_word : initial.words) bounds.unite(initial_word.get_box());
  word.set_box(bounds);
  word.erase(&Word::character_boxes);
}

}  // namespace

void join_drop_capitals(std::vector<Reading>& readings) {
  std::vector<Line> lines;
  for (size_t i = readings.size(); i-- > 0;) {
    const std::u32string text = code_points(readings[i].text);
    if (text.size() != 1 || !u_hasBinaryProperty(static_cast<UChar32>(text[0]), UCHAR_CASED)) continue;
    for (const Reading& reading : readings | std::views::drop(lines.size())) lines.emplace_back(reading.place);
    const std::optional<size_t> index = find_first_indented_line(lines[i], lines);
    if (!index) continue;
    prepend_letter(readings[*index], readings[i], static_cast<char32_t>(u_toupper(static_cast<UChar32>(text[0]))));
    readings.erase(readings.begin() + static_cast<ptrdiff_t>(i));
    lines.erase(lines.begin() + static_cast<ptrdiff_t>(i));
  }
}

}  // namespace midad
