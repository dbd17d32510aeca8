#include "plugin_tools/examples.hpp"

#include <atomic>
#include <midad/document.hpp>
#include <numeric>
#include <thread>

#include "host/stopwatch.hpp"
#include "storage/hash.hpp"

namespace midad {
namespace {

/// Vertical strokes and a horizontal bar, whose count and position depend on the class.
template <class Raster>
Raster draw_strokes(size_t class_index, uint8_t foreground, uint8_t background, Random& random) {
  Raster raster(96 + static_cast<int>(random.below(32)), 48, background);
  const int count = 2 + static_cast<int>(class_index), bar_y = 8 + 12 * static_cast<int>(class_index);
  for (int stroke = 0; stroke < count; ++stroke) {
    const int left = 10 + 20 * stroke + static_cast<int>(random.below(5));
    for (int y = 6; y < 42; ++y) std::fill_n(raster.row(y) + left, 4, foreground);
  }
  for (int y = bar_y; y < bar_y + 3; ++y) std::fill_n(raster.row(y) + 8, 80, foreground);
  return raster;
}

template <class Numbers>
Numbers fill_class_pattern(Numbers numbers, size_t class_index, Random& random) {
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<float>(random.uniform(0, 0.3) + (i % 4 == class_index ? 0.6 : 0));
  return numbers;
}

Scores make_scores(size_t class_index, Random& random) {
  Grid<float> frames = fill_class_pattern(Grid<float>(4, 12), class_index + 1, random);
  for (int y = 0; y < frames.height(); ++y) {
    const float sum = std::accumulate(frames.row(y), frames.row(y + 1), 0.0F);
    std::for_each(frames.row(y), frames.row(y + 1),
                  [=](float& probability) { probability = std::log(probability / sum); });
  }
  return {frames, std::vector<std::string>{"a", "b", "c"}, false};
}

Line make_line(size_t class_index, Random& random) {
  Line line;
  const double y = 14 + 12 * static_cast<double>(class_index);
  line.baseline = {{5, y}, {90, y + random.uniform(-2, 2)}};
  line.above = 9;
  line.below = 3;
  line.polygon = {{5, y - line.above}, {90, y - line.above}, {90, y + line.below}, {5, y + line.below}};
  return line;
}

Reading make_reading(const std::string& text, size_t class_index, Random& random) {
  Reading reading(text, random.uniform());
  reading.place = make_line(class_index, random);
  return reading;
}

Page make_page(const std::string& text, size_t class_index, Random& random) {
  Page page;
  Line& line = page.lines.emplace_back(make_line(class_index, random));
  const double y = line.baseline[0].y;
  Word& word = line.words.emplace_back();
  word.set_box({5, static_cast<int>(y - line.above), 90, static_cast<int>(y + line.below)});
  page.text = line.text = word.text = text;
  page.confidence = line.confidence = word.confidence = random.uniform();
  line.id = "line_1";
  Region& region = page.regions.emplace_back();
  region.id = line.region = "table_1";
  region.type = RegionType::table;
  region.table.row_count = region.table.column_count = 1;
  region.table.cells.emplace_back().set(&Cell::text, text).line_ids = {line.id};
  return page;
}

}  // namespace

Value make_example(const PortType& type, size_t class_index, Random random) {
  if (type.depth > 0) {
    std::vector<Value> items(3);
    for (size_t i = 0; i < items.size(); ++i) items[i] = make_example({type.base, type.depth - 1}, i, random.fork(i));
    return items[0] ? Value(items) : Value();
  }
  const std::string label(1, static_cast<char>('a' + class_index));
  if (type.base == Image::type) return draw_strokes<Image>(class_index, 20, 240, random);
  if (type.base == Binary::type) return draw_strokes<Binary>(class_index, 1, 0, random);
  if (type.base == Features::type) return fill_class_pattern(Features(16), class_index, random);
  if (type.base == Frames::type) return fill_class_pattern(Frames(8, 20), class_index, random);
  if (type.base == Scores::type) return make_scores(class_index, random);
  if (type.base == Reading::type) return make_reading(label, class_index, random);
  if (type.base == Line::type) return make_line(class_index, random);
  if (type.base == Page::type) return make_page(label, class_index, random);
  return type.base == "text" ? Value(label) : Value();
}

void require_type(const Value& value, const PortType& type) {
  if (!value) return;
  if (type.depth > 0) {
    if (value.kind() != MIDAD_LIST) throw Error("expected a list");
    for (const Value& item : value.items()) require_type(item, {type.base, type.depth - 1});
    return;
  }
  const auto require_finite = [](const auto& numbers) {
    if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); }))
      throw Error("a number is not finite");
  };
  if (type.base == Image::type) value.as<Image>();
  if (type.base == Scores::type) value.as<Scores>();
  if (type.base == Line::type) value.as<Line>();
  if (type.base == Page::type) value.as<Page>();
  if (type.base == Features::type) require_finite(Features(value));
  if (type.base == Frames::type) require_finite(Frames(value));
  if (type.base == Binary::type && std::ranges::any_of(Binary(value), [](uint8_t pixel) { return pixel > 1; }))
    throw Error("a binary image holds more than 0 and 1");
  if (type.base == Reading::type && !(Reading(value).confidence >= 0 && Reading(value).confidence <= 1))
    throw Error("a confidence is not between 0 and 1");
}

// Dedicated threads make the calls overlap on any number of cores.
void check_concurrent_calls(const std::function<Value(size_t)>& function, const std::vector<Value>& expected) {
  constexpr size_t thread_count = 4;
  constexpr double min_seconds = 0.1;
  std::atomic<bool> has_mismatch = false;
  const Stopwatch stopwatch;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (size_t thread_index = 0; thread_index < thread_count; ++thread_index) {
    threads.emplace_back([&, thread_index] {
      for (size_t i = 0; i < expected.size() || stopwatch.get_seconds() < min_seconds; ++i) {
        const size_t index = (i + 7 * thread_index) % expected.size();
        if (hash_value(function(index)) != hash_value(expected[index])) has_mismatch = true;
      }
    });
  }
  threads.clear();
  if (has_mismatch) throw Error("it gives other results when several threads call it at once");
}

}  // namespace midad
