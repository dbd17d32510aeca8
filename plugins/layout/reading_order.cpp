// Stages that sort a page's lines into reading order.
#include <midad/plugin.hpp>
#include <ranges>
#include <set>

#include "layout/drop_capitals.hpp"
#include "layout/line_order.hpp"
#include "lib/geometry/strip.hpp"
#include "lib/text/direction_counts.hpp"

namespace midad {
namespace {

struct DirectionParameter {
  Direction direction = Direction::ltr;

  void declare(Params& p) {
    p.add("direction", direction,
          "The order of columns. With `auto`, `reading_order` starts from the left, and `text_order` then applies the "
          "text's direction.",
          {"ltr", "rtl", "auto"});
  }
};

struct ReadingOrder : DirectionParameter {
  static constexpr auto name = "reading_order";
  static constexpr auto summary = "Sorts lines by blocks and columns, and assigns each line's block.";

  std::vector<Line> operator()(const std::vector<Line>& lines) const {
    std::vector<Line> result;
    for (const auto& [index, region] : order_lines(lines, direction == Direction::rtl))
      result.emplace_back(lines[index]).region = region;
    return result;
  }
};

struct TextOrder : DirectionParameter {
  static constexpr auto name = "text_order";
  static constexpr auto summary =
      "Reorders a page's placed readings from right to left if most of their words have that direction.";

  /// `readings` are those of some of `lines`, in the same order.
  std::vector<Reading> operator()(const std::vector<Line>& lines, std::vector<Reading> readings) const {
    if (direction != Direction::automatic) return readings;
    DirectionCounts counts;
    for (const Reading& reading : readings) counts.add(code_points(reading.text));
    if (!counts.is_mostly_rtl()) return readings;

    std::vector<Reading*> line_readings(lines.size());
    size_t line = 0;
    for (Reading& reading : readings) {
      const Points baseline = to_points(Line(reading.place).baseline);
      while (line < lines.size() && to_points(lines[line].baseline) != baseline) ++line;
      if (line == lines.size())
        throw Error("a reading's baseline matches no line; place_lines must precede text_order");
      line_readings[line++] = &reading;
    }
    std::vector<Reading> result;
    for (const auto& [index, region] : order_lines(lines, true)) {
      if (!line_readings[index]) continue;
      Reading& reading = result.emplace_back(std::move(*line_readings[index]));
      reading.place = Line(reading.place).set(&Line::region, region);
    }
    return result;
  }
};

/// Groups the readings by the nearest quarter turn of their direction from the longest line's. The group with the
/// most text is first.
std::vector<std::vector<Reading>> group_by_direction(std::vector<Reading> readings) {
  std::vector<cv::Point2d> chords;
  for (const Reading& reading : readings) {
    const Line line(reading.place);
    if (line.baseline.empty()) throw Error("a reading has no baseline; place_lines must precede page_order");
    chords.push_back(get_chord(line));
  }
  const cv::Point2d reference = std::ranges::max(chords, {}, [](cv::Point2d chord) { return chord.dot(chord); });
  std::vector<std::vector<Reading>> groups(4);
  for (auto&& [reading, chord] : std::views::zip(readings, chords)) {
    const int quarter_turns =
        cvRound(std::atan2(reference.cross(chord), reference.dot(chord)) / (std::numbers::pi / 2));
    groups[static_cast<size_t>(quarter_turns + 4) % 4].push_back(std::move(reading));
  }
  std::ranges::stable_sort(groups, std::greater(), [](const std::vector<Reading>& group) {
    return std::ranges::fold_left(group, size_t{0},
                                  [](size_t sum, const Reading& reading) { return sum + reading.text.size(); });
  });
  return groups;
}

struct PageOrder {
  static constexpr auto name = "page_order";
  static constexpr auto summary =
      "Sorts a page's placed readings by blocks and columns, and assigns each one's block. Joins drop capitals to "
      "their word. Lines that run in other directions than most come last.";
  Direction direction = Direction::automatic;

  void declare(Params& p) {
    p.add("direction", direction, "The order of columns. `auto` takes the direction of most of the words.",
          {"ltr", "rtl", "auto"});
  }

  std::vector<Reading> operator()(std::vector<Reading> readings) const {
    constexpr double gutter_tolerance = 0.6;
    if (readings.empty()) return {};
    DirectionCounts counts;
    for (const Reading& reading : readings) counts.add(code_points(reading.text));
    const bool is_rtl = direction == Direction::automatic ? counts.is_mostly_rtl() : direction == Direction::rtl;
    std::vector<Reading> result;
    std::set<std::string> regions;
    for (std::vector<Reading>& group : group_by_direction(std::move(readings))) {
      join_drop_capitals(group);
      std::vector<Line> lines;
      lines.reserve(group.size());
      for (const Reading& reading : group) lines.emplace_back(reading.place);
      for (const auto& [index, region] :
           order_lines(lines, is_rtl, gutter_tolerance, static_cast<int>(regions.size()) + 1)) {
        result.emplace_back(std::move(group[index])).place = lines[index].set(&Line::region, region);
        regions.insert(region);
      }
    }
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(ReadingOrder, TextOrder, PageOrder)

}  // namespace midad
