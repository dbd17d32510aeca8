// The document model: the page that readers load, and the page that pipelines produce and writers print.
#pragma once

#include <midad/types.hpp>

namespace midad {

enum class RegionType { unknown, paragraph, heading, table, margin_note, header, footer, picture };
template <>
struct EnumTraits<RegionType> {
  static constexpr std::array<std::string_view, 8> names{"unknown",     "paragraph", "heading", "table",
                                                         "margin_note", "header",    "footer",  "picture"};
  static constexpr auto absent = RegionType::unknown;
};

struct Cell : RecordView<Cell> {
  int row = 0, column = 0;  ///< From 0. Column 0 is read first, so it is the rightmost in a right-to-left table.
  int row_span = 1, column_span = 1;
  Path polygon;
  std::vector<std::string> line_ids;  ///< Of its lines among the page's, in reading order.
  std::string text;                   ///< The texts of its lines, joined by spaces.

  Cell() = default;
  explicit Cell(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("row", &Cell::row, required_field);
    visit("column", &Cell::column, required_field);
    visit("row_span", &Cell::row_span);
    visit("column_span", &Cell::column_span);
    visit("polygon", &Cell::polygon);
    visit("lines", &Cell::line_ids);
    visit("text", &Cell::text, required_field);
  }
};

struct Table : RecordView<Table> {
  int row_count = 0, column_count = 0;
  std::vector<Cell> cells;  ///< Sorted by row, then column. They do not overlap, and an empty one may be absent.

  Table() = default;
  explicit Table(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("rows", &Table::row_count, required_field);
    visit("columns", &Table::column_count, required_field);
    visit("cells", &Table::cells, required_field);
  }

  bool empty() const { return cells.empty(); }
};

/// A block of a page. Its lines are those whose `region` is its `id`.
struct Region : RecordView<Region> {
  std::string id;
  RegionType type = RegionType::unknown;
  std::string label;         ///< Its type in a layout file, such as "signature-mark".
  std::string element_name;  ///< PAGE's name for an imported region: "TextRegion", "ImageRegion" and so on.
  Path polygon;
  std::string parent;  ///< The id of the region that contains it.
  Direction direction = Direction::automatic;
  Table table;   ///< Empty unless `type` is `table`.
  Value markup;  ///< A `Markup`, if it was imported.

  Region() = default;
  explicit Region(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("id", &Region::id, required_field);
    visit("type", &Region::type);
    visit("label", &Region::label);
    visit("kind", &Region::element_name);
    visit("polygon", &Region::polygon);
    visit("parent", &Region::parent);
    visit("direction", &Region::direction);
    visit("table", &Region::table);
    visit("markup", &Region::markup);
  }
};

/// The result for one page: an object of the `jsonl` format, and a writer's first input. If a pipeline ends in a
/// `Page`, the host sets `source` and `page_number`, and derives `text`, `confidence` and `rejected` from `lines`.
struct Page : RecordView<Page> {
  static constexpr auto type = "page";
  std::string source;
  int page_number = 0;      ///< From 1.
  std::string error;        ///< Why it could not be read. The fields below are then absent.
  bool is_skipped = false;  ///< It passed through unread.
  std::string text;         ///< The texts of its lines, joined by newlines. Absent if the pipeline gives no text.
  double confidence = 0;
  bool rejected = false;
  Value fields;                       ///< For a form: a record with the `Reading` of each field.
  std::vector<Candidate> candidates;  ///< For a classified image; best first.
  std::vector<Line> lines;            ///< In reading order.
  std::vector<Region> regions;        ///< In reading order. If absent, writers use those of the `Document`.

  Page() = default;
  explicit Page(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("source", &Page::source);
    visit("page", &Page::page_number);
    visit("error", &Page::error);
    visit("skipped", &Page::is_skipped);
    visit("text", &Page::text);
    visit("confidence", &Page::confidence);
    visit("rejected", &Page::rejected);
    visit("fields", &Page::fields);
    visit("candidates", &Page::candidates);
    visit("lines", &Page::lines);
    visit("regions", &Page::regions);
  }
};

/// The view of a `Page`'s line if the pipeline's output is not a reading.
struct LineValue : RecordView<LineValue> {
  Value value;

  LineValue() = default;
  explicit LineValue(const Value& line) { read_fields(line); }
  static void visit_fields(auto&& visit) { visit("value", &LineValue::value); }
};

/// Combines a reading with the line in its `place`. Unknown fields of both are preserved.
inline Line to_line(const Reading& reading) {
  return Line(Record(reading.place).update(Record(Value(Reading(reading).erase(&Reading::place)))));
}

/// The properties of an element of an imported layout that only writers need, for a round trip.
struct Markup : RecordView<Markup> {
  std::string element_name;  ///< Of an ALTO tag.
  Value attributes;          ///< A record of texts.
  double rotation = 0;       ///< The element's own, counterclockwise in degrees.
  std::vector<Value> tags;   ///< The `Markup` of each ALTO tag that it refers to.
  Value cell_role;           ///< A record of the numeric attributes of PAGE's TableCellRole.
  std::string text;          ///< The text that the offsets in PAGE's `custom` attribute refer to.

  Markup() = default;
  explicit Markup(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("element", &Markup::element_name);
    visit("attributes", &Markup::attributes);
    visit("rotation", &Markup::rotation);
    visit("tags", &Markup::tags);
    visit("cell", &Markup::cell_role);
    visit("text", &Markup::text);
  }
};

/// One input of the pipeline: a line of a layout, or a whole image. `id`, `region`, `label`, `baseline`, `polygon` and
/// the unknown fields are copied to its lines in the `Page`.
struct InputLine : RecordView<InputLine> {
  Value image;       ///< An `Image`, or an error. Absent if `is_generated` or `is_corpus`, and in `lines`.
  std::string text;  ///< The ground truth. `has(&InputLine::text)` tells an empty label from none.
  std::string id;    ///< Absent for a whole image.
  std::string region, label;
  Path baseline, polygon;
  Path estimated_baseline;  ///< For writers, if `baseline` is absent.
  Value geometry;           ///< In `lines`: a `Line` with its baseline and heights.
  /// For a whole page with ground truth: its lines. `has(&InputLine::lines)` is true even if there are none.
  std::vector<InputLine> lines;
  ReviewStatus review_status = ReviewStatus::unknown;  ///< Of `text`. An `unchecked` text is not ground truth.
  bool is_generated = false;                           ///< The reader renders the image on demand.
  bool is_corpus = false;                              ///< Text without an image.
  bool is_directory_label = false;                     ///< `text` is the name of the image's directory.
  Value markup;                                        ///< A `Markup`, if it was imported.

  InputLine() = default;
  explicit InputLine(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("image", &InputLine::image);
    visit("text", &InputLine::text);
    visit("id", &InputLine::id);
    visit("region", &InputLine::region);
    visit("label", &InputLine::label);
    visit("baseline", &InputLine::baseline);
    visit("polygon", &InputLine::polygon);
    visit("estimated_baseline", &InputLine::estimated_baseline);
    visit("geometry", &InputLine::geometry);
    visit("lines", &InputLine::lines);
    visit("review_status", &InputLine::review_status);
    visit("generated", &InputLine::is_generated);
    visit("corpus", &InputLine::is_corpus);
    visit("directory_label", &InputLine::is_directory_label);
    visit("markup", &InputLine::markup);
  }
};

/// One page as a reader loads it, and a writer's second input.
struct Document : RecordView<Document> {
  static constexpr auto type = "record";
  Value scan;        ///< The `Image` that all coordinates refer to.
  std::string file;  ///< The image file that `scan` is the first page of.
  std::vector<InputLine> lines;
  std::vector<Region> regions;          ///< In reading order.
  Value markup;                         ///< The `Markup` of an imported page.
  bool has_stored_orientation = false;  ///< `scan` ignores the file's orientation tag, as its layout does.
  bool is_skipped = false;              ///< It passes through unread, and has no lines.

  // The host sets these for a writer, also if the page could not be loaded.
  std::string target;           ///< The file that is being written; empty for a stream.
  size_t index = 0;             ///< Of the page in `target`.
  bool is_among_pages = false;  ///< The source has several pages.
  Value content;                ///< The source's bytes if it is in memory. `Page::source` is then not a path.

  Document() = default;
  explicit Document(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("scan", &Document::scan);
    visit("file", &Document::file);
    visit("lines", &Document::lines);
    visit("regions", &Document::regions);
    visit("markup", &Document::markup);
    visit("stored_orientation", &Document::has_stored_orientation);
    visit("skipped", &Document::is_skipped);
    visit("target", &Document::target);
    visit("index", &Document::index);
    visit("among_pages", &Document::is_among_pages);
    visit("content", &Document::content);
  }
};

/// What a writer returns for a page, unless plain text or bytes suffice.
struct WriterResult : RecordView<WriterResult> {
  static constexpr auto type = "record";
  Value content;  ///< Text or bytes to append to the target.
  /// A record of the bytes of further files, by the ending that is appended to the target's name.
  Value side_files;
  /// The same, by the ending that replaces the writer's suffix in the target's name.
  Value sibling_files;
  /// The page has nothing for this format. A target is not created if that holds for all of its pages.
  bool is_omitted = false;

  WriterResult() = default;
  explicit WriterResult(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("text", &WriterResult::content);
    visit("beside", &WriterResult::side_files);
    visit("siblings", &WriterResult::sibling_files);
    visit("omitted", &WriterResult::is_omitted);
  }
};

}  // namespace midad
