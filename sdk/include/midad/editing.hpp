// Implements <midad/editing.h> with a reader's members. Coordinates are in the layout file's own unit.
#pragma once

#include <midad/editing.h>

#include <midad/io.hpp>
#include <midad/types.hpp>

namespace midad {

struct LayoutLocation : RecordView<LayoutLocation> {
  std::string path;        ///< Empty if the page has no layout.
  bool has_label = false;  ///< It has ground truth of another kind, which a new layout would supersede.

  LayoutLocation() = default;
  explicit LayoutLocation(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("path", &LayoutLocation::path);
    visit("has_label", &LayoutLocation::has_label);
  }
};

struct LayoutContent : RecordView<LayoutContent> {
  std::string path;  ///< For messages.
  Value bytes;
  bool needs_text_only = false;  ///< Lines may lack their `source` and `geometry`.

  LayoutContent() = default;
  explicit LayoutContent(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("path", &LayoutContent::path);
    visit("bytes", &LayoutContent::bytes, required_field);
    visit("text_only", &LayoutContent::needs_text_only);
  }
};

struct EditableLine : RecordView<EditableLine> {
  std::string id;      ///< Unique in the file, and the same after any edit.
  std::string region;  ///< An id. A line whose region does not exist gets a new one.
  std::string text;
  ReviewStatus review_status = ReviewStatus::unknown;
  Path baseline, polygon;   ///< As in the file. Either may be empty.
  std::vector<Word> words;  ///< One without a stored confidence has 1. A change may leave them out or outdated.
  Line geometry;            ///< The baseline and heights along which it is cut out. Ignored in a change.
  /// All that the file holds for the line, in a form that only the reader interprets. In a change it is optional, and
  /// is restored before the other fields are applied.
  std::string source;

  EditableLine() = default;
  explicit EditableLine(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("id", &EditableLine::id, required_field);
    visit("region", &EditableLine::region);
    visit("text", &EditableLine::text);
    visit("review_status", &EditableLine::review_status);
    visit("baseline", &EditableLine::baseline);
    visit("polygon", &EditableLine::polygon);
    visit("words", &EditableLine::words);
    visit("geometry", &EditableLine::geometry);
    visit("source", &EditableLine::source);
  }
};

struct EditableLayout : RecordView<EditableLayout> {
  double width = 0, height = 0;     ///< 0 if the file states none; coordinates are then the image's pixels.
  std::vector<EditableLine> lines;  ///< In reading order.

  EditableLayout() = default;
  explicit EditableLayout(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("width", &EditableLayout::width);
    visit("height", &EditableLayout::height);
    visit("lines", &EditableLayout::lines);
  }
};

/// Updates, adds or deletes the line with the id of `line`.
struct LineChange : RecordView<LineChange> {
  EditableLine line;
  bool is_deletion = false;
  /// If present (see `has`), the line is placed after this one in the reading order, or first if it is empty. A new
  /// line needs it.
  std::string previous_id;

  LineChange() = default;
  explicit LineChange(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("line", &LineChange::line, required_field);
    visit("deletion", &LineChange::is_deletion);
    visit("previous_id", &LineChange::previous_id);
  }
};

struct EncodedImage : RecordView<EncodedImage> {
  std::string media_type;  ///< One that browsers show.
  Value bytes;

  EncodedImage() = default;
  explicit EncodedImage(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("media_type", &EncodedImage::media_type, required_field);
    visit("bytes", &EncodedImage::bytes, required_field);
  }
};

/// Requires the constant `editable_formats`, and these const or static members:
/// `LayoutLocation locate_layout(const PageEntry&)`, `EditableLayout parse_layout(const LayoutContent&)`,
/// `std::string edit_layout(const LayoutContent&, const std::vector<LineChange>&)` and
/// `EncodedImage render_scan(const PageEntry&)`.
struct __attribute__((visibility("hidden"))) EditorExtension {
  static constexpr auto id = MIDAD_EDITOR_EXTENSION;
  template <class S>
  static constexpr midad_editor table{
      sizeof(midad_editor),
      S::editable_formats,
      [](void* self, const midad_value* entry) {
        return detail::call_member<S>(
            self, [&](const S& stage) { return stage.locate_layout(PageEntry(Value::share(entry))); });
      },
      [](void* self, const midad_value* content) {
        return detail::call_member<S>(
            self, [&](const S& stage) { return stage.parse_layout(LayoutContent(Value::share(content))); });
      },
      [](void* self, const midad_value* content, const midad_value* changes) {
        return detail::call_member<S>(self, [&](const S& stage) {
          return Value::from_bytes(stage.edit_layout(LayoutContent(Value::share(content)),
                                                     Value::share(changes).as<std::vector<LineChange>>()));
        });
      },
      [](void* self, const midad_value* entry) {
        return detail::call_member<S>(
            self, [&](const S& stage) { return stage.render_scan(PageEntry(Value::share(entry))); });
      }};
};

}  // namespace midad
