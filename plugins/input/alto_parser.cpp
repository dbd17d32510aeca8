// ALTO 2 to 4.
#include <set>
#include <sstream>

#include "input/layout_xml.hpp"
#include "lib/files/files.hpp"
#include "lib/review_status/review_status.hpp"

namespace midad {
namespace {

std::vector<std::string> split_references(const pugi::xml_attribute& attribute) {
  std::istringstream stream(attribute.value());
  std::vector<std::string> ids;
  for (std::string id; stream >> id;) ids.push_back(id);
  return ids;
}

/// The name of the PAGE element that corresponds to a block, or null if `node` is not a block.
const char* get_page_element_name(const pugi::xml_node& node) {
  const std::string_view name = get_local_name(node);
  if (name == "TextBlock") return "TextRegion";
  if (name == "Illustration") return "ImageRegion";
  if (name == "GraphicalElement") return "SeparatorRegion";
  if (name != "ComposedBlock") return nullptr;
  return to_lower_case(node.attribute("TYPE").value()) == "table" ? "TableRegion" : "CustomRegion";
}

void collect_blocks(const pugi::xml_node& parent, std::vector<pugi::xml_node>& blocks) {
  for (const pugi::xml_node& node : parent.children()) {
    if (get_page_element_name(node)) {
      ensure_region_id(node, "ID");
      blocks.push_back(node);
    }
    if (get_local_name(node) != "TextLine") collect_blocks(node, blocks);
  }
}

Path parse_outline(const pugi::xml_node& node) {
  const Path polygon = parse_points(find_child(find_child(node, "Shape"), "Polygon").attribute("POINTS").value());
  const double left = node.attribute("HPOS").as_double(), right = left + node.attribute("WIDTH").as_double();
  const double top = node.attribute("VPOS").as_double(), bottom = top + node.attribute("HEIGHT").as_double();
  return polygon.size() < 3 && right > left && bottom > top && std::isfinite(right + bottom)
             ? Path{{left, top}, {right, top}, {right, bottom}, {left, bottom}}
             : polygon;
}

/// A block's ROTATION overrides the page's.
double get_inherited_rotation(pugi::xml_node node) {
  while (node && !node.attribute("ROTATION")) node = node.parent();
  return parse_angle(node.attribute("ROTATION"));
}

std::string parse_text(const pugi::xml_node& line) {
  std::string text;
  for (const pugi::xml_node& part : line.children()) {
    const std::string_view content = part.attribute("CONTENT").value();
    if (get_local_name(part) == "String") {
      text.append(text.empty() ? "" : " ").append(content);
    } else if (get_local_name(part) == "HYP") {
      // Some programs write the soft hyphen's code in decimal.
      text += content.empty() || content == "173" ? soft_hyphen : content;
    }
  }
  return text;
}

void rank_group(const pugi::xml_node& group, ReadingRanks& ranks) {
  for (const pugi::xml_node& member : group.children()) {
    if (get_local_name(member) == "ElementRef") {
      for (const std::string& id : split_references(member.attribute("REF"))) ranks.append(id);
    }
    rank_group(member, ranks);
  }
}

/// Follows the IDNEXT links from each block that has no predecessor.
void rank_linked_blocks(const std::vector<pugi::xml_node>& blocks, ReadingRanks& ranks) {
  std::map<std::string, std::string> next_ids;
  std::set<std::string> successors;
  for (const pugi::xml_node& block : blocks) {
    if (const auto next = block.attribute("IDNEXT")) {
      next_ids[block.attribute("ID").value()] = next.value();
      successors.insert(next.value());
    }
  }
  if (next_ids.empty()) return;
  for (const pugi::xml_node& block : blocks) {
    std::string id = block.attribute("ID").value();
    // A nested block without links follows its parent.
    if (successors.contains(id) || (get_page_element_name(block.parent()) && !next_ids.contains(id))) continue;
    while (ranks.append(id) && next_ids.contains(id)) id = next_ids.at(id);
  }
}

class TagTable {
 public:
  explicit TagTable(const pugi::xml_node& tags) {
    for (const pugi::xml_node& tag : tags.children())
      tags_.emplace(tag.attribute("ID").value(),
                    make_markup(tag).set(&Markup::element_name, std::string(get_local_name(tag))));
  }

  /// Sets the markup of a line or region, and takes its label from the first tag.
  void annotate_element(auto& element, const pugi::xml_node& node) const {
    Markup markup = make_markup(node, parse_angle(node.attribute("ROTATION")));
    for (const std::string& id : split_references(node.attribute("TAGREFS"))) {
      if (const auto tag = tags_.find(id); tag != tags_.end()) markup.tags.push_back(tag->second);
    }
    if (const Value label = markup.tags.empty() ? Value() : Markup(markup.tags[0]).attributes["LABEL"])
      element.label = label.text();
    element.markup = markup;
  }

 private:
  std::map<std::string, Value> tags_;
};

}  // namespace

Layout parse_alto(const pugi::xml_node& root) {
  const auto pages = find_descendants(root, "Page");
  if (pages.size() > 1) throw Error("the ALTO file describes several pages; split it into one file for each image");
  const pugi::xml_node page = pages.empty() ? pugi::xml_node() : pages[0];
  const pugi::xml_node description = find_child(root, "Description");
  Layout layout;
  layout.image_name = find_child(find_child(description, "sourceImageInformation"), "fileName").child_value();
  layout.size = {page.attribute("WIDTH").as_double(), page.attribute("HEIGHT").as_double()};
  layout.page_number = page.attribute("PHYSICAL_IMG_NR").as_int();
  layout.markup = make_markup(page, parse_angle(page.attribute("ROTATION")));
  const std::string_view unit = find_child(description, "MeasurementUnit").child_value();
  if ((unit == "mm10" || unit == "inch1200") && layout.size.empty())
    throw Error("its unit is not pixels, and its Page has no WIDTH and HEIGHT to scale by");

  std::vector<pugi::xml_node> blocks, lines = find_descendants(root, "TextLine");
  check_line_count(lines.size());
  collect_blocks(root, blocks);
  ReadingRanks ranks("ID");
  for (const pugi::xml_node& order : find_descendants(root, "ReadingOrder")) rank_group(order, ranks);
  if (ranks.empty()) rank_linked_blocks(blocks, ranks);
  ranks.sort(blocks);
  ranks.sort(lines);

  const TagTable tags(find_child(root, "Tags"));
  for (const pugi::xml_node& node : blocks) {
    Region& region = layout.regions.emplace_back();
    region.id = node.attribute("ID").value();
    region.element_name = get_page_element_name(node);
    region.polygon = parse_outline(node);
    if (get_page_element_name(node.parent())) region.parent = node.parent().attribute("ID").value();
    tags.annotate_element(region, node);
  }
  const ReviewStatusReader statuses(root);
  for (const pugi::xml_node& node : lines) {
    LayoutLine& line = layout.lines.emplace_back();
    line.id = node.attribute("ID").value();
    line.set(&InputLine::text, parse_text(node));
    line.review_status = statuses.read_status(node, line.text);
    line.baseline = parse_points(node.attribute("BASELINE").value());
    line.polygon = parse_outline(node);
    line.region = node.parent().attribute("ID").value();
    line.rotation = get_inherited_rotation(node);
    tags.annotate_element(line, node);
  }
  return layout;
}

}  // namespace midad
