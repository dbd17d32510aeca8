#include "input/editing/xml_editing.hpp"

#include <algorithm>

#include "input/layout_xml.hpp"

namespace midad {
namespace {

bool is_indentation(const pugi::xml_node& node) {
  return node.type() == pugi::node_pcdata &&
         std::string_view(node.value()).find_first_not_of(" \t\n") == std::string_view::npos;
}

}  // namespace

std::vector<pugi::xml_node> find_children(const pugi::xml_node& parent, std::string_view name) {
  std::vector<pugi::xml_node> children;
  for (const pugi::xml_node& child : parent.children()) {
    if (get_local_name(child) == name) children.push_back(child);
  }
  return children;
}

pugi::xml_node find_last_child(const pugi::xml_node& parent, std::initializer_list<std::string_view> names) {
  pugi::xml_node child = parent.last_child();
  while (child && !std::ranges::contains(names, get_local_name(child))) child = child.previous_sibling();
  return child;
}

pugi::xml_node insert_element(pugi::xml_node parent, std::string_view name, const pugi::xml_node& previous) {
  const std::string_view parent_name = parent.name();
  const std::string qualified_name = std::string(parent_name.substr(0, parent_name.find(':') + 1)).append(name);
  const pugi::xml_node indentation = previous ? previous.previous_sibling() : parent.first_child();
  const pugi::xml_node node = previous ? parent.insert_child_after(qualified_name.c_str(), previous)
                                       : parent.prepend_child(qualified_name.c_str());
  if (is_indentation(indentation)) parent.insert_copy_before(indentation, node);
  return node;
}

pugi::xml_node ensure_child(pugi::xml_node parent, std::string_view name,
                            std::initializer_list<std::string_view> preceding_names) {
  const pugi::xml_node child = find_child(parent, name);
  return child ? child : insert_element(parent, name, find_last_child(parent, preceding_names));
}

pugi::xml_node replace_element(const pugi::xml_node& node, const pugi::xml_node& source) {
  const pugi::xml_node copy = node.parent().insert_copy_after(source, node);
  node.parent().remove_child(node);
  return copy;
}

void remove_element(const pugi::xml_node& node) {
  if (is_indentation(node.previous_sibling())) node.parent().remove_child(node.previous_sibling());
  node.parent().remove_child(node);
}

void remove_children(const pugi::xml_node& parent, std::string_view name) {
  std::ranges::for_each(find_children(parent, name), remove_element);
}

void set_attribute(pugi::xml_node node, const char* name, const std::string& value) {
  (node.attribute(name) ? node.attribute(name) : node.append_attribute(name)).set_value(value.c_str());
}

void set_content(pugi::xml_node node, const std::string& text) {
  node.remove_children();
  if (!text.empty()) node.text().set(text.c_str());
}

IdSet::IdSet(const pugi::xml_node& root, const char* attribute_name) {
  root.find_node([&](const pugi::xml_node& node) {
    if (const pugi::xml_attribute id = node.attribute(attribute_name)) ids_.insert(id.value());
    return false;
  });
}

std::string IdSet::allocate(const std::string& prefix) {
  while (true) {
    if (const auto [id, is_new] = ids_.insert(prefix + std::to_string(++last_number_)); is_new) return *id;
  }
}

}  // namespace midad
