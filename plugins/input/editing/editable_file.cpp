#include "input/editing/editable_file.hpp"

#include <format>
#include <map>
#include <ranges>
#include <sstream>

#include "input/editing/word_alignment.hpp"
#include "input/layout_fitting.hpp"
#include "input/layout_xml.hpp"
#include "lib/files/files.hpp"
#include "lib/page_export/resolved_page.hpp"
#include "lib/review_status/review_status.hpp"

namespace midad {
namespace {

constexpr unsigned parse_flags = pugi::parse_full | pugi::parse_ws_pcdata;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::string print_node(const pugi::xml_node& node) {
  std::ostringstream stream;
  node.print(stream, "", pugi::format_raw);
  return std::move(stream).str();
}

/// A `Path` value holds floats.
bool is_same_path(const Path& first, const Path& second) {
  return std::ranges::equal(first, second, [](const Point& a, const Point& b) {
    return static_cast<float>(a.x) == static_cast<float>(b.x) && static_cast<float>(a.y) == static_cast<float>(b.y);
  });
}

bool is_same_word(const Word& first, const Word& second) {
  return first.text == second.text && first.confidence == second.confidence && first.box == second.box;
}

Box compute_line_bounds(const EditableLine& line) {
  const Box box = compute_path_bounds(line.polygon.empty() ? line.baseline : line.polygon);
  return box == Box() ? Box{0, 0, 0, 0} : box;
}

bool is_ascii_name(std::string_view id) {
  const auto is_name_character = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '-';
  };
  return !id.empty() && std::isalpha(static_cast<unsigned char>(id[0])) != 0 &&
         std::ranges::all_of(id, is_name_character);
}

}  // namespace

EditableFile::EditableFile(const LayoutContent& content) : path_(content.path) {
  const std::string_view bytes = content.bytes.get_bytes();
  has_byte_order_mark_ = bytes.starts_with(byte_order_mark);
  has_crlf_ = bytes.contains("\r\n");
  load_xml(document_, std::string(bytes), path_, parse_flags);
  const pugi::xml_node root = document_.document_element();
  dialect_ = get_local_name(root) == "alto" ? make_alto_dialect(root) : make_page_dialect(root);
  std::map<std::string, pugi::xml_node> nodes_by_id;
  for (const pugi::xml_node& node : find_descendants(root, "TextLine")) {
    const std::string id = node.attribute(dialect_->id_name).value();
    if (id.empty() || nodes_by_id.contains(id)) set_attribute(node, dialect_->id_name, dialect_->ids.allocate("line_"));
    nodes_by_id.emplace(node.attribute(dialect_->id_name).value(), node);
  }
  std::optional<Layout> layout = parse_layout(document_, path_);
  if (!layout) throw Error(path_ + " is neither ALTO nor PAGE");
  layout_ = std::move(*layout);
  for (const LayoutLine& line : layout_.lines) {
    const pugi::xml_node node = nodes_by_id.at(line.id);
    lines_.emplace_back(read_line(line, node), node);
  }
}

EditableLine EditableFile::read_line(const LayoutLine& parsed, const pugi::xml_node& node) const {
  EditableLine line;
  line.id = parsed.id;
  line.region = parsed.region;
  line.text = parsed.text;
  line.review_status = parsed.review_status;
  line.baseline = parsed.baseline;
  line.polygon = parsed.polygon;
  line.words = align_words(dialect_->read_words(node), split_at_spaces(line.text), compute_line_bounds(line));
  return line;
}

EditableLayout EditableFile::describe_layout(bool needs_text_only) const {
  constexpr double default_spacing = 40;
  const double spacing = estimate_line_spacing(layout_.lines);
  EditableLayout layout;
  layout.width = layout_.size.width;
  layout.height = layout_.size.height;
  for (const auto& [element, parsed] : std::views::zip(lines_, layout_.lines)) {
    EditableLine& line = layout.lines.emplace_back(element.line);
    if (needs_text_only) continue;
    line.source = print_node(element.node);
    // The text of a line without geometry can still be edited.
    catching([&] {
      line.geometry = measure_line(to_points(parsed.baseline), to_points(parsed.polygon),
                                   spacing > 0 ? spacing : default_spacing, parsed.rotation);
    });
  }
  return layout;
}

std::vector<LineElement>::iterator EditableFile::find_line(const std::string& id) {
  return std::ranges::find(lines_, id, [](const LineElement& element) -> const auto& { return element.line.id; });
}

void EditableFile::apply_change(const LineChange& change) {
  const std::string& id = change.line.id;
  const auto position = find_line(id);
  const bool exists = position != lines_.end(), is_placed = change.has(&LineChange::previous_id);
  if (!exists && (change.is_deletion || !is_placed)) throw Error(std::format("{} has no line \"{}\"", path_, id));
  if (change.is_deletion) return remove_line(position);
  std::string source = change.line.source;
  if (!exists && ((source.empty() && !is_ascii_name(id)) || IdSet(dialect_->root, dialect_->id_name).contains(id)))
    throw Error(std::format("\"{}\" cannot be the id of a new line in {}", id, path_));

  auto index = static_cast<size_t>(position - lines_.begin());
  if (is_placed) {
    if (exists && source.empty()) source = print_node(position->node);
    if (exists) remove_line(position);
    index = insert_line(change.line, change.previous_id);
  }
  if (!source.empty()) restore_source(index, source);
  write_fields(index, change.line);
  if (is_placed || !source.empty()) dialect_->add_to_order(lines_, index);
  dialect_->update_region(lines_[index].node.parent(), lines_);
}

void EditableFile::remove_line(std::vector<LineElement>::iterator position) {
  const pugi::xml_node region = position->node.parent();
  // The status may have elements outside the line.
  write_review_status(position->node, ReviewStatus::unknown, "");
  dialect_->remove_from_order(position->line.id);
  remove_element(position->node);
  lines_.erase(position);
  dialect_->update_region(region, lines_);
}

pugi::xml_node EditableFile::find_region(const EditableLine& line, size_t index) {
  const pugi::xml_node region = dialect_->root.find_node([&](const pugi::xml_node& node) {
    constexpr std::array<std::string_view, 3> names{"TextBlock", "TextRegion", "TableCell"};
    return node.attribute(dialect_->id_name).value() == line.region &&
           std::ranges::contains(names, get_local_name(node));
  });
  if (region) return region;
  if (lines_.empty()) return dialect_->append_region(compute_line_bounds(line));
  return lines_[index > 0 ? index - 1 : 0].node.parent();
}

size_t EditableFile::insert_line(const EditableLine& line, const std::string& previous_id) {
  check_line_count(lines_.size() + 1);
  const auto previous = find_line(previous_id);
  if (!previous_id.empty() && previous == lines_.end())
    throw Error(std::format("{} has no line \"{}\"", path_, previous_id));
  const size_t index = previous_id.empty() ? 0 : static_cast<size_t>(previous - lines_.begin()) + 1;
  const pugi::xml_node region = find_region(line, index);
  // By default it follows the last element that the schemas put before lines.
  pugi::xml_node predecessor;
  for (const pugi::xml_node& child : region.children()) {
    constexpr std::array<std::string_view, 4> following_names{"TextLine", "TextEquiv", "TextStyle", "CornerPts"};
    if (std::ranges::contains(following_names, get_local_name(child))) break;
    if (child.type() == pugi::node_element) predecessor = child;
  }
  for (const LineElement& other : std::span(lines_).first(index)) {
    if (other.node.parent() == region) predecessor = other.node;
  }
  const pugi::xml_node node = insert_element(region, "TextLine", predecessor);
  set_attribute(node, dialect_->id_name, line.id);
  lines_.emplace(lines_.begin() + static_cast<ptrdiff_t>(index), EditableLine(), node)->line.id = line.id;
  return index;
}

void EditableFile::restore_source(size_t index, const std::string& source) {
  LineElement& element = lines_[index];
  pugi::xml_document fragment;
  load_xml(fragment, source, "the source of line " + element.line.id, parse_flags);
  const pugi::xml_node node = fragment.document_element();
  if (get_local_name(node) != "TextLine" || node.attribute(dialect_->id_name).value() != element.line.id ||
      !find_descendants(node, "TextLine").empty())
    throw Error(std::format("the source of line {} is not its TextLine element", element.line.id));
  write_review_status(element.node, ReviewStatus::unknown, "");
  element.node = replace_element(element.node, node);
  const Layout layout = parse_layout(document_, path_).value_or(Layout());
  const auto parsed = std::ranges::find(layout.lines, element.line.id, &LayoutLine::id);
  if (parsed == layout.lines.end()) throw Error(std::format("line {} cannot be restored", element.line.id));
  element.line = read_line(*parsed, element.node);
}

void EditableFile::write_fields(size_t index, EditableLine line) {
  auto& [current, node] = lines_[index];
  const bool is_new = current.text.empty() && !node.first_child();
  if (is_new && line.polygon.size() < 3) throw Error(std::format("the new line {} has no polygon", line.id));
  if (!is_same_path(line.baseline, current.baseline) || !is_same_path(line.polygon, current.polygon))
    dialect_->write_geometry(node, line);

  const std::vector<std::string> texts = split_at_spaces(make_printable(line.text));
  if (line.text != current.text) line.text = texts | std::views::join_with(' ') | std::ranges::to<std::string>();
  line.words = align_words(line.words.empty() ? current.words : line.words, texts, compute_line_bounds(line));
  const bool has_new_words =
      line.review_status == ReviewStatus::unchecked && !std::ranges::equal(line.words, current.words, is_same_word);
  if (is_new || has_new_words || line.text != current.text) dialect_->write_text(node, line, current.text);
  if (line.review_status != current.review_status ||
      (line.review_status == ReviewStatus::unchecked && line.text != current.text))
    write_review_status(node, line.review_status, line.text);
  current = std::move(line);
}

std::string EditableFile::serialize_document() {
  const Layout layout = parse_layout(document_, path_).value_or(Layout());
  if (!std::ranges::equal(layout.lines, lines_, {}, &LayoutLine::id,
                          [](const LineElement& element) { return element.line.id; }))
    throw Error("the order of the regions in " + path_ + " does not allow this order of the lines");

  std::string text;
  for (const pugi::xml_node& node : document_.children()) {
    // pugixml would escape the references to them.
    if (node.type() == pugi::node_doctype && std::string_view(node.value()).contains("<!ENTITY"))
      throw Error(path_ + " declares XML entities; expand them with `xmllint --noent --dropdtd` to edit it");
    pugi::xml_attribute encoding = node.attribute("encoding");
    if (node.type() == pugi::node_declaration && encoding && to_lower_case(encoding.value()) != "utf-8")
      encoding = "UTF-8";
    text += print_node(node) + "\n";
  }
  // Parsing has normalised the line ends, so a carriage return came from a character reference.
  std::string bytes(has_byte_order_mark_ ? byte_order_mark : "");
  bytes.reserve(text.size());
  for (const char byte : text) {
    if (byte == '\r') {
      bytes += "&#13;";
    } else if (byte == '\n' && has_crlf_) {
      bytes += "\r\n";
    } else {
      bytes += byte;
    }
  }
  return bytes;
}

}  // namespace midad
