#include "runtime/conversions.hpp"

#include <midad/ports.hpp>

namespace midad {
namespace {

/// The fields that a reading does not have become its `place`.
Value convert_line_to_reading(Line line) {
  Reading reading(line.text, line.confidence);
  reading.rejected = line.rejected;
  reading.candidates = line.candidates;
  reading.words = line.words;
  reading.place = line.erase(&Line::text)
                      .erase(&Line::confidence)
                      .erase(&Line::rejected)
                      .erase(&Line::candidates)
                      .erase(&Line::words);
  return reading;
}

Value convert_record(const Value& record, std::string_view source_type, std::string_view target_type,
                     const InputLine* input_line) {
  if (source_type == Page::type) return convert_text_value(Page(record).lines, Line::type, target_type, input_line);
  if (source_type == Line::type) return convert_line_to_reading(Line(record));
  // The port's writer adds the heights that plugins built with the first SDK require.
  return detail::Port<Line>::write(
      Line(merge_reading(input_line ? get_inherited_fields(*input_line) : Record(), record)));
}

}  // namespace

Record get_inherited_fields(const InputLine& input_line) {
  Line line;
  if (input_line.has(&InputLine::id)) line.set(&Line::id, input_line.id);
  line.region = input_line.region;
  line.label = input_line.label;
  line.baseline = input_line.baseline;
  line.polygon = input_line.polygon;
  line.unknown_fields = input_line.unknown_fields;
  return Record(Value(line));
}

// Works on records, so that the fields keep their order in the output.
Record merge_reading(Record fields, const Value& reading) {
  for (const Value& part : {reading["place"], reading}) {
    for (size_t i = 0; i < part.size(); ++i) {
      if (part.name(i) != "place") fields.set(part.name(i), part.items()[i]);
    }
  }
  return fields;
}

Value convert_text_value(const Value& value, std::string_view source_type, std::string_view target_type,
                         const InputLine* input_line) {
  if (source_type == target_type || !value || value.is_error()) return value;
  if (value.kind() != MIDAD_LIST)
    return catching([&] { return convert_record(value, source_type, target_type, input_line); });
  std::vector<Value> items;
  items.reserve(value.size());
  for (const Value& item : value.items())
    items.push_back(convert_text_value(item, source_type, target_type, input_line));
  return items;
}

}  // namespace midad
