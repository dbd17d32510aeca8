#include "runtime/results.hpp"

#include <format>
#include <midad/services.hpp>
#include <ranges>

#include "runtime/conversions.hpp"

namespace midad {
namespace {

void append_leaves(const Value& value, std::vector<Value>& leaves) {
  if (value.kind() != MIDAD_LIST) return leaves.push_back(value);
  for (const Value& item : value.items()) append_leaves(item, leaves);
}

std::vector<Value> flatten_lists(const Value& value) {
  std::vector<Value> leaves;
  append_leaves(value, leaves);
  return leaves;
}

Reading read_leaf(const Value& leaf) {
  if (leaf.kind() == MIDAD_RECORD) return Reading(leaf);
  Reading reading;
  reading.rejected = !leaf;
  return reading;
}

/// Accumulates the text, confidence and rejection of Readings or Lines.
class TextJoiner {
 public:
  void add_line(const auto& line) {
    if (line_count_++ > 0) joined_.text += '\n';
    joined_.text += line.text;
    joined_.rejected |= line.rejected;
    if (line.text.empty()) return;
    for (const Word& word : line.words) joined_.confidence += word.confidence;
    if (line.words.empty()) joined_.confidence += line.confidence;
    word_count_ += std::max<size_t>(line.words.size(), 1);
  }

  Reading finish_reading() {
    if (word_count_ > 0) joined_.confidence /= static_cast<double>(word_count_);
    return std::move(joined_);
  }

 private:
  Reading joined_;
  size_t line_count_ = 0, word_count_ = 0;
};

class RowBuilder {
 public:
  RowBuilder(Page& row, std::string_view result_type) : row_(row), result_type_(result_type) {}

  void add_result(const Value& result, const Record& inherited_fields, bool has_text) {
    has_text_ |= has_text;
    if (result.is_error()) {
      Line line;
      line.error = result.text();
      joiner_.add_line(line);
      add_line(inherited_fields, line);
    } else if (!has_text) {
      lines_.push_back(Record(inherited_fields).set("value", result));
    } else if (!result || result_type_ == Reading::type) {
      const Reading reading = read_leaf(result);
      joiner_.add_line(reading);
      lines_.push_back(merge_reading(inherited_fields, result ? result : Value(reading)));
    } else if (result_type_ == Line::type) {
      add_text_line(inherited_fields, Line(result));
    } else {
      Page page(result);
      for (Line& line : page.lines) add_text_line(inherited_fields, std::move(line));
      row_.regions.append_range(page.regions);
      row_.unknown_fields.update(page.unknown_fields);
      if (page.fields) row_.fields = page.fields;
    }
  }

  bool has_text() const { return has_text_; }
  Reading finish_reading() { return joiner_.finish_reading(); }
  const std::vector<Value>& get_lines() const { return lines_; }

 private:
  void add_line(Record fields, const Line& line) { lines_.push_back(fields.update(Record(Value(line)))); }

  /// The row has the fields of a reading even if they are zero, and no heights if they are unknown.
  void add_text_line(const Record& inherited_fields, Line line) {
    joiner_.add_line(line);
    if (line.above == 0 && line.below == 0) line.erase(&Line::above).erase(&Line::below);
    if (line.error.empty())
      line.set(&Line::text, line.text).set(&Line::confidence, line.confidence).set(&Line::rejected, line.rejected);
    add_line(inherited_fields, line);
  }

  Page& row_;
  std::string_view result_type_;
  TextJoiner joiner_;
  std::vector<Value> lines_;  ///< Records, and not Lines, so that their fields keep their order.
  bool has_text_ = false;
};

}  // namespace

void log_failure(const std::string& input_name, std::string_view cause) {
  log(std::format("midad: {}: {}", input_name, cause));
}

size_t log_failures(const PageResult& page) {
  if (page.loaded_value.is_error()) log_failure(page.format_name(), page.loaded_value.text());
  size_t failure_count = page.loaded_value.is_error();
  for (size_t i = 0; i < page.items.size(); ++i) {
    const auto& slots = page.items[i].slots;
    const auto last = std::find_if(slots.rbegin(), slots.rend(), [](const Value& value) { return value.raw(); });
    if (last == slots.rend()) continue;
    for (const Value& result : flatten_lists(*last)) {
      if (result.is_error()) log_failure(page.format_item_name(i), result.text());
      failure_count += result.is_error();
    }
  }
  return failure_count;
}

bool has_text_result(const Pipeline& pipeline, const Item& item) {
  const Node& node = pipeline.nodes.back();
  if (node.has_text || node.output.base != Line::type) return node.has_text;
  return std::ranges::any_of(flatten_lists(item.slots.back()), [](const Value& line) {
    return line.kind() == MIDAD_RECORD && Line(line).has(&Line::text);
  });
}

Reading join_readings(const Value& readings) {
  if (readings.kind() != MIDAD_LIST) return read_leaf(readings);
  TextJoiner joiner;
  for (const Value& leaf : flatten_lists(readings)) joiner.add_line(read_leaf(leaf));
  return joiner.finish_reading();
}

std::string get_accepted_text(const Value& reading) {
  Reading view = read_leaf(reading);
  return view.rejected ? "" : std::move(view.text);
}

Value make_row(const Pipeline& pipeline, const PageResult& page) {
  Page row;
  row.set(&Page::source, page.entry.source).set(&Page::page_number, page.entry.page_number);
  if (const Value error = page.find_error()) return row.set(&Page::error, std::string(error.text()));
  row.is_skipped = page.document.is_skipped;

  const Node& last_node = pipeline.nodes.back();
  RowBuilder builder(row, last_node.output.base);
  for (const auto& [item, input_line] : std::views::zip(page.items, page.document.lines)) {
    const Record inherited_fields = get_inherited_fields(input_line);
    const bool has_text = has_text_result(pipeline, item);
    for (const Value& result : flatten_lists(item.slots.back())) builder.add_result(result, inherited_fields, has_text);
  }
  bool has_lines = !row.fields;
  if (last_node.has_text || builder.has_text()) {
    const bool is_single_reading =
        page.is_whole_image() && last_node.output.base != Page::type && page.items[0].slots.back().kind() != MIDAD_LIST;
    Reading reading =
        is_single_reading
            ? read_leaf(convert_text_value(page.items[0].slots.back(), last_node.output.base, Reading::type, nullptr))
            : builder.finish_reading();
    row.set(&Page::text, reading.text)
        .set(&Page::confidence, reading.confidence)
        .set(&Page::rejected, reading.rejected);
    if (reading.fields) {
      row.fields = reading.fields;
      has_lines = false;
    } else if (reading.has(&Reading::candidates)) {
      has_lines = reading.has(&Reading::words) || last_node.output.base == Line::type;
      row.set(&Page::candidates, std::move(reading.candidates));
    }
  }
  return has_lines ? Value(Record(Value(row)).set("lines", builder.get_lines())) : Value(row);
}

}  // namespace midad
