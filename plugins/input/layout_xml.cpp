#include "input/layout_xml.hpp"

#include <iterator>
#include <sstream>

namespace midad {
namespace {

void collect_descendants(const pugi::xml_node& parent, std::string_view name, std::vector<pugi::xml_node>& matches) {
  for (const pugi::xml_node& node : parent.children()) {
    if (get_local_name(node) == name) {
      matches.push_back(node);
    } else {
      collect_descendants(node, name, matches);
    }
  }
}

}  // namespace

std::string_view get_local_name(const pugi::xml_node& node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

pugi::xml_node find_child(const pugi::xml_node& parent, std::string_view name) {
  return parent.find_child([&](const pugi::xml_node& node) { return get_local_name(node) == name; });
}

std::vector<pugi::xml_node> find_descendants(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> matches;
  collect_descendants(parent, name, matches);
  return matches;
}

Path parse_points(std::string text) {
  std::ranges::replace_if(
      text, [](char character) { return character == ',' || character == '(' || character == ')'; }, ' ');
  std::istringstream stream(text);
  Path points;
  for (Point point; stream >> point.x >> point.y;) points.push_back(point);
  return points;
}

double parse_angle(const pugi::xml_attribute& attribute) {
  const double angle = attribute.as_double();
  return std::isfinite(angle) ? std::remainder(angle, 360) : 0;
}

Markup make_markup(const pugi::xml_node& node, double rotation) {
  // No element of either schema has as many, and Record::set takes linear time.
  constexpr int max_attribute_count = 64;
  Record attributes;
  int count = 0;
  for (auto attribute = node.first_attribute(); attribute && count < max_attribute_count;
       attribute = attribute.next_attribute(), ++count) {
    if (*attribute.value() != '\0') attributes.set(attribute.name(), attribute.value());
  }
  Markup markup;
  markup.attributes = attributes;
  markup.rotation = rotation;
  return markup;
}

std::string ensure_region_id(pugi::xml_node region, const char* id_name) {
  pugi::xml_attribute id = region.attribute(id_name) ? region.attribute(id_name) : region.append_attribute(id_name);
  if (*id.value() == '\0') id = ("region_" + std::to_string(region.offset_debug())).c_str();
  return id.value();
}

size_t ReadingRanks::get_subtree_rank(const pugi::xml_node& node) const {
  if (const auto entry = ranks_.find(node.attribute(id_name_).value()); entry != ranks_.end()) return entry->second;
  size_t rank = ranks_.size();
  for (const pugi::xml_node& child : node.children()) rank = std::min(rank, get_subtree_rank(child));
  return rank;
}

size_t ReadingRanks::get_rank(pugi::xml_node node) const {
  if (const size_t rank = get_subtree_rank(node); rank < ranks_.size()) return rank;
  while (node && !ranks_.contains(node.attribute(id_name_).value())) node = node.parent();
  return node ? get_subtree_rank(node) : ranks_.size();
}

void ReadingRanks::sort(std::vector<pugi::xml_node>& nodes) const {
  if (empty()) return;
  std::multimap<size_t, pugi::xml_node> nodes_by_rank;
  for (const pugi::xml_node& node : nodes) nodes_by_rank.emplace(get_rank(node), node);
  std::ranges::transform(nodes_by_rank, nodes.begin(), [](const auto& entry) { return entry.second; });
}

}  // namespace midad
