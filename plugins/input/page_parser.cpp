// PAGE 2010 to 2019, and Transkribus's extensions: TableCell, and tags in the `custom` attribute.
#include <charconv>

#include "input/layout_xml.hpp"
#include "lib/review_status/review_status.hpp"
#include "lib/text/custom_tags.hpp"

namespace midad {
namespace {

bool is_region(const pugi::xml_node& node) {
  return get_local_name(node).ends_with("Region") || get_local_name(node) == "TableCell";
}

std::string parse_text(const pugi::xml_node& node) {
  std::string text = find_child(find_primary_transcription(node), "Unicode").child_value();
  if (!text.empty()) return text;
  for (const pugi::xml_node& word : find_descendants(node, "Word"))
    text += (text.empty() ? "" : " ") + parse_text(word);
  return text;
}

std::string parse_label(const pugi::xml_node& node) {
  return find_custom_property(node.attribute("custom").value(), "structure", "type")
      .value_or(node.attribute("type").value());
}

/// The attributes of a TableCellRole, or nothing if `node` is not a cell.
Value parse_cell_role(const pugi::xml_node& node) {
  const bool is_transkribus = get_local_name(node) == "TableCell";
  const pugi::xml_node cell = is_transkribus ? node : find_child(find_child(node, "Roles"), "TableCellRole");
  if (!cell) return {};
  Record role;
  role.set("rowIndex", cell.attribute(is_transkribus ? "row" : "rowIndex").as_int());
  role.set("columnIndex", cell.attribute(is_transkribus ? "col" : "columnIndex").as_int());
  for (const char* name : {"rowSpan", "colSpan"}) {
    if (cell.attribute(name)) role.set(name, cell.attribute(name).as_int());
  }
  if (cell.attribute("header").as_bool()) role.set("header", 1);
  return role;
}

/// The counterclockwise rotation of the text, which is the clockwise one that corrects it.
double parse_rotation(const pugi::xml_node& node) {
  return std::remainder(parse_angle(node.attribute("orientation")) + parse_angle(node.attribute("readingOrientation")),
                        360);
}

/// A region's `orientation` is absolute, and 0 is commonly written for none.
double get_inherited_rotation(pugi::xml_node node) {
  const double reading_angle = parse_angle(node.attribute("readingOrientation"));
  while (node && parse_angle(node.attribute("orientation")) == 0) node = node.parent();
  return parse_angle(node.attribute("orientation")) + reading_angle;
}

using SiblingKey = std::pair<int, int>;

std::optional<SiblingKey> parse_sibling_key(const pugi::xml_node& node) {
  if (const auto index = node.attribute("index")) return SiblingKey(index.as_int(), 0);
  if (const Value cell = parse_cell_role(node))
    return SiblingKey(cell["rowIndex"].as<int>(), cell["columnIndex"].as<int>());
  const std::string text = find_custom_property(node.attribute("custom").value(), "readingOrder", "index").value_or("");
  if (int index = 0; std::from_chars(text.data(), text.data() + text.size(), index).ec == std::errc())
    return SiblingKey(index, 0);
  return std::nullopt;
}

/// Depth first. Regions and lines are each ordered among their siblings, and one without a key follows its predecessor.
void collect_elements(const pugi::xml_node& parent, std::vector<pugi::xml_node>& regions,
                      std::vector<pugi::xml_node>& lines) {
  std::multimap<SiblingKey, pugi::xml_node> child_lines, other_children;
  SiblingKey line_key(INT_MIN, 0), other_key = line_key;
  for (const pugi::xml_node& node : parent.children()) {
    const bool is_line = get_local_name(node) == "TextLine";
    SiblingKey& key = is_line ? line_key : other_key;
    key = parse_sibling_key(node).value_or(key);
    (is_line ? child_lines : other_children).emplace(key, node);
  }
  for (const auto& [key, node] : other_children) {
    if (is_region(node)) {
      ensure_region_id(node, "id");
      regions.push_back(node);
    }
    collect_elements(node, regions, lines);
  }
  for (const auto& [key, node] : child_lines) lines.push_back(node);
}

void rank_group(const pugi::xml_node& group, ReadingRanks& ranks) {
  std::vector<pugi::xml_node> members(group.begin(), group.end());
  std::ranges::stable_sort(members, {},
                           [](const pugi::xml_node& member) { return member.attribute("index").as_int(); });
  for (const pugi::xml_node& member : members) {
    ranks.append(member.attribute("regionRef").value());
    rank_group(member, ranks);
  }
}

}  // namespace

Path parse_child_points(const pugi::xml_node& parent, std::string_view name) {
  const pugi::xml_node node = find_child(parent, name);
  std::string text = node.attribute("points").value();
  for (const pugi::xml_node& point : find_descendants(node, "Point"))
    text.append(" ").append(point.attribute("x").value()).append(",").append(point.attribute("y").value());
  return parse_points(text);
}

pugi::xml_node find_primary_transcription(const pugi::xml_node& parent) {
  pugi::xml_node primary;
  for (const pugi::xml_node& other : parent.children()) {
    if (get_local_name(other) == "TextEquiv" &&
        (!primary || other.attribute("index").as_int() < primary.attribute("index").as_int()))
      primary = other;
  }
  return primary;
}

Layout parse_page(const pugi::xml_node& root) {
  const pugi::xml_node page = find_child(root, "Page");
  Layout layout;
  layout.image_name = page.attribute("imageFilename").value();
  layout.size = {page.attribute("imageWidth").as_double(), page.attribute("imageHeight").as_double()};
  layout.markup = make_markup(page, parse_rotation(page));

  std::vector<pugi::xml_node> regions, lines;
  collect_elements(page, regions, lines);
  check_line_count(lines.size());
  ReadingRanks ranks("id");
  rank_group(find_child(page, "ReadingOrder"), ranks);
  ranks.sort(regions);
  ranks.sort(lines);

  for (const pugi::xml_node& node : regions) {
    Region& region = layout.regions.emplace_back();
    region.id = node.attribute("id").value();
    region.label = parse_label(node);
    region.element_name = get_local_name(node) == "TableCell" ? "TextRegion" : get_local_name(node);
    region.polygon = parse_child_points(node, "Coords");
    if (is_region(node.parent())) region.parent = node.parent().attribute("id").value();
    region.markup = make_markup(node, parse_rotation(node)).set(&Markup::cell_role, parse_cell_role(node));
  }
  const ReviewStatusReader statuses(root);
  for (const pugi::xml_node& node : lines) {
    LayoutLine& line = layout.lines.emplace_back();
    line.id = node.attribute("id").value();
    line.label = parse_label(node);
    line.set(&InputLine::text, parse_text(node));
    line.review_status = statuses.read_status(node, line.text);
    line.baseline = parse_child_points(node, "Baseline");
    line.polygon = parse_child_points(node, "Coords");
    line.region = node.parent().attribute("id").value();
    line.rotation = get_inherited_rotation(node.parent());
    line.markup = make_markup(node).set(&Markup::text, line.text);
  }
  return layout;
}

}  // namespace midad
