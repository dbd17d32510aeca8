#include "structure/numeric_cells.hpp"

#include <midad/opencv.hpp>
#include <midad/unicode.hpp>
#include <opencv2/imgproc.hpp>
#include <optional>

#include "structure/frame.hpp"

namespace midad::structure {
namespace {

/// What a recogniser reads for a decimal point.
constexpr std::u32string_view point_readings = U".-\u00B7:'\u2019\u00B0* ";

bool is_ascii_digit(char32_t point) { return point >= U'0' && point <= U'9'; }

bool is_number(std::u32string_view text) {
  return std::ranges::any_of(text, is_ascii_digit) && std::ranges::all_of(text, [](char32_t point) {
           return is_ascii_digit(point) || point_readings.contains(point) || point == U',' || point == U'+';
         });
}

/// `text` if the result would not be a number.
std::u32string replace_lookalikes(const std::u32string& text) {
  const bool has_digit = std::ranges::any_of(text, is_ascii_digit);
  std::u32string number;
  for (const char32_t point : text) {
    // A recogniser for several scripts may read one glyph as a digit of each.
    if (has_digit && !is_ascii_digit(point) && u_isdigit(static_cast<UChar32>(point))) continue;
    number += std::u32string_view(U"Il|").contains(point) ? U'1' : point == U'O' || point == U'o' ? U'0' : point;
  }
  return is_number(number) && (has_digit || number.size() == 1) ? number : text;
}

struct RaisedPoint {
  size_t digit_index;  ///< Of the digit after it.
  bool has_minus_sign;
};

/// nullopt if the line has none, or if its position is ambiguous.
std::optional<RaisedPoint> find_raised_point(const cv::Mat& crop, size_t digit_count) {
  cv::Mat ink;
  cv::threshold(crop, ink, 0, 255, cv::THRESH_BINARY_INV | cv::THRESH_OTSU);
  std::vector<std::vector<cv::Point>> contours;
  cv::findContours(ink, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
  std::vector<cv::Rect> glyphs, dots;
  cv::Rect band;
  for (const auto& contour : contours) {
    const cv::Rect box = cv::boundingRect(contour);
    const bool is_glyph = box.height > 0.35 * crop.rows && box.height < crop.rows;
    (is_glyph ? glyphs : dots).push_back(box);
    if (is_glyph) band |= box;
  }
  const bool has_minus_sign = std::ranges::any_of(dots, [&](const cv::Rect& box) {
    return box.x < band.x && box.width > 2 * box.height && box.y > band.y && box.br().y < band.br().y;
  });
  std::erase_if(dots, [&](const cv::Rect& dot) {
    const double level = (band.br().y - dot.y - dot.height / 2.0) / band.height, x = dot.x + dot.width / 2.0;
    const auto [smaller, larger] = std::minmax(dot.width, dot.height);
    return level < 0.3 || level > 0.95 || smaller < 0.1 * band.height || larger > 0.36 * band.height ||
           larger > 1.5 * smaller + 0.5 || x < band.x - 0.5 * band.height || x > band.br().x ||
           std::ranges::any_of(glyphs, [&](const cv::Rect& glyph) { return x > glyph.x && x < glyph.br().x; });
  });
  if (glyphs.empty() || dots.size() != 1) return std::nullopt;
  // Digits that touch form one glyph.
  double left_width = 0, total_width = 0;
  for (const cv::Rect& glyph : glyphs) {
    const double width = glyphs.size() == digit_count ? 1 : glyph.width;
    total_width += width;
    if (glyph.x < dots[0].x) left_width += width;
  }
  const auto index = static_cast<size_t>(std::lround(static_cast<double>(digit_count) * left_width / total_width));
  return glyphs.size() <= digit_count && index < digit_count ? std::optional(RaisedPoint{index, has_minus_sign})
                                                             : std::nullopt;
}

/// Replaces the punctuation at `point` with ".".
std::u32string insert_point(std::u32string text, const RaisedPoint& point) {
  size_t end = 0;
  for (size_t count = 0; !is_ascii_digit(text[end]) || count++ < point.digit_index;) ++end;
  size_t begin = end;
  while (begin > 0 && (point_readings.contains(text[begin - 1]) || text[begin - 1] == U',')) --begin;
  return text.replace(begin, end - begin, begin == 0 && point.has_minus_sign ? U"-." : U".");
}

void set_text(Line& line, const std::u32string& text) {
  if (utf8(text) == line.text) return;
  line.text = utf8(text);
  if (line.words.empty()) return;
  Word word;
  Box box;
  for (const Word& part : line.words) box.unite(part.get_box());
  word.text = line.text;
  word.confidence = std::ranges::min(line.words, {}, &Word::confidence).confidence;
  if (box != Box()) word.set_box(box);
  line.words = {word};
}

}  // namespace

void correct_numeric_column(const std::vector<Line*>& lines, const Image& scan) {
  const auto number_count =
      std::ranges::count_if(lines, [](const Line* line) { return is_number(code_points(line->text)); });
  if (number_count < 3 || 10 * number_count < 7 * std::ssize(lines)) return;
  struct Number {
    Line* line;
    std::u32string text;
    size_t digit_count;
    std::optional<RaisedPoint> point;
  };
  std::vector<Number> numbers;
  std::vector<double> decimal_counts;
  for (Line* line : lines) {
    const std::u32string text = replace_lookalikes(code_points(line->text));
    set_text(*line, text);
    if (!is_number(text)) continue;
    const Line geometry = measure_line(to_points(line->baseline), to_points(line->polygon), 0);
    const Image crop = crop_line(view(scan), transform_line(geometry, scan.to_page().inverse()));
    const auto digit_count = static_cast<size_t>(std::ranges::count_if(text, is_ascii_digit));
    const auto point = find_raised_point(view(crop), digit_count);
    numbers.push_back({line, text, digit_count, point});
    if (point) decimal_counts.push_back(static_cast<double>(digit_count - point->digit_index));
  }
  // A dot in a few cells only is dirt.
  if (4 * decimal_counts.size() < numbers.size()) return;
  const auto decimal_count = static_cast<size_t>(compute_median(decimal_counts));
  for (const auto& [line, text, digit_count, point] : numbers) {
    if (point) {
      set_text(*line, insert_point(text, *point));
    } else if (digit_count >= decimal_count) {
      // A point that touches a digit is not found, but it is read as some punctuation at the column's usual position.
      const std::u32string corrected =
          insert_point(text, {digit_count - decimal_count, text.size() > digit_count + 1 && text[0] == U'-'});
      if (corrected.size() <= text.size()) set_text(*line, corrected);
    }
  }
}

}  // namespace midad::structure
