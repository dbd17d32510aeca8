#include "server/edit_json.hpp"

#include <format>
#include <ranges>

namespace midad {
namespace {

constexpr size_t max_change_count = 100, max_text_bytes = 20'000, max_point_count = 10'000;
constexpr double max_coordinate = 1e7;

/// JSON has no tensors, which is what a vector of numbers converts to.
Value make_list(const auto& items, const auto& convert) {
  std::vector<Value> values;
  values.reserve(std::size(items));
  for (const auto& item : items) values.emplace_back(std::invoke(convert, item));
  return values;
}

Value describe_path(const Path& path) {
  return make_list(path, [](const Point& point) { return Value::list(std::array<Value, 2>{point.x, point.y}); });
}

Value describe_word(const Word& word) {
  return Record()
      .set("text", word.text)
      .set("confidence", word.confidence)
      .set("box", make_list(word.box, std::identity()));
}

Value describe_line(const EditableLine& line) {
  Record record;
  record.set("id", line.id).set("region", line.region).set("text", line.text);
  record.set("status", EnumTraits<ReviewStatus>::names.at(std::to_underlying(line.review_status)));
  record.set("baseline", describe_path(line.baseline)).set("polygon", describe_path(line.polygon));
  record.set("words", make_list(line.words, describe_word)).set("source", line.source);
  if (const Line& strip = line.geometry; strip.baseline.size() >= 2)
    record.set(
        "strip",
        Record().set("baseline", describe_path(strip.baseline)).set("above", strip.above).set("below", strip.below));
  return record;
}

void check_limit(size_t count, size_t limit, std::string_view unit) {
  if (count > limit) throw Error(std::format("{} {} exceed the limit of {}", count, unit, limit), MIDAD_LIMIT_EXCEEDED);
}

Path parse_path(const Value& points) {
  check_limit(points.size(), max_point_count, "points in a path");
  Path path;
  for (const Value& point : points.items()) {
    const auto coordinates = point.as<std::vector<double>>();
    if (coordinates.size() != 2 || !(std::max(std::abs(coordinates[0]), std::abs(coordinates[1])) <= max_coordinate))
      throw Error(std::format("a point is not [x, y] with coordinates up to {}", max_coordinate));
    path.push_back({coordinates[0], coordinates[1]});
  }
  return path;
}

EditableLine parse_line(const Value& json) {
  Record fields;
  for (const char* name : {"id", "region", "text", "words", "source"}) fields.set(name, json[name]);
  EditableLine line(fields.set("review_status", json["status"]));
  line.baseline = parse_path(json["baseline"]);
  line.polygon = parse_path(json["polygon"]);
  return line;
}

LineEdit parse_line_edit(const Value& json) {
  LineEdit edit;
  if (json["expected"]) edit.expected_line = parse_line(json["expected"]);
  if (json["expected_previous_id"]) edit.expected_previous_id = json["expected_previous_id"].text();
  LineChange& change = edit.change;
  change.is_deletion = !json["line"];
  if (!change.is_deletion) change.line = parse_line(json["line"]);
  change.line.id = json["id"].text();
  if (json["previous_id"]) change.set(&LineChange::previous_id, json["previous_id"].as<std::string>());
  check_limit(change.line.text.size(), max_text_bytes, "bytes of text in a line");
  return edit;
}

}  // namespace

std::string format_version(const LayoutSnapshot& snapshot) { return std::format("{:x}", snapshot.compute_version()); }

Value describe_layout(const LayoutSnapshot& snapshot) {
  const EditableLayout layout = snapshot.parse_layout();
  return Record()
      .set("version", format_version(snapshot))
      .set("has_layout", static_cast<bool>(snapshot.bytes))
      .set("has_label", snapshot.files.has_label())
      .set("width", layout.width)
      .set("height", layout.height)
      .set("lines", make_list(layout.lines, describe_line));
}

Value describe_summary(const ScanSummary& summary) {
  Record record;
  record.set("has_layout", summary.has_layout)
      .set("line_count", summary.line_count)
      .set("checked_count", summary.checked_count);
  return summary.error.empty() ? record : record.set("error", summary.error);
}

Value describe_status(const EditorStatus& status, const ScanList& scans) {
  size_t line_count = 0, checked_count = 0;
  for (const std::shared_ptr<Scan>& scan : scans) {
    const auto summary = scan->get_cached_summary();
    line_count += summary ? summary->line_count : 0;
    checked_count += summary ? summary->checked_count : 0;
  }
  Record record, training;
  training.set("is_running", status.is_training);
  if (!status.training_error.empty()) training.set("error", status.training_error);
  if (const auto& result = status.training_result) {
    training.set("training_count", result->training_count).set("held_out_count", result->held_out_count);
    training.set("cer_before", result->cer_before)
        .set("cer_after", result->cer_after)
        .set("is_adopted", result->is_adopted);
  }
  record.set("totals", Record().set("line_count", line_count).set("checked_count", checked_count))
      .set("training", training);
  if (!status.job_text.empty())
    record.set("job", Record().set("text", status.job_text).set("fraction", status.job_fraction));
  if (!status.model_path.empty()) record.set("model", status.model_path.string());
  return record;
}

std::vector<LineEdit> parse_line_edits(const Value& changes) {
  if (changes.kind() != MIDAD_LIST) throw Error("\"changes\" is not a list");
  check_limit(changes.size(), max_change_count, "changes in a request");
  return changes.items() | std::views::transform(parse_line_edit) | std::ranges::to<std::vector>();
}

}  // namespace midad
