// Changes to a document that was parsed with its white space, which keep its indentation and namespace prefixes.
#pragma once

#include <pugixml.hpp>
#include <set>
#include <string>
#include <vector>

namespace midad {

/// The children with the local name `name`.
std::vector<pugi::xml_node> find_children(const pugi::xml_node& parent, std::string_view name);
/// The last child that has one of the local `names`.
pugi::xml_node find_last_child(const pugi::xml_node& parent, std::initializer_list<std::string_view> names);

/// Inserts an element in its parent's namespace after the child `previous`, or first if that is null.
pugi::xml_node insert_element(pugi::xml_node parent, std::string_view name, const pugi::xml_node& previous);
/// The first child called `name`, which is inserted after the last of the `preceding_names` if there is none.
pugi::xml_node ensure_child(pugi::xml_node parent, std::string_view name,
                            std::initializer_list<std::string_view> preceding_names = {});
/// Replaces `node` with a copy of `source`, and returns the copy.
pugi::xml_node replace_element(const pugi::xml_node& node, const pugi::xml_node& source);
void remove_element(const pugi::xml_node& node);
void remove_children(const pugi::xml_node& parent, std::string_view name);

void set_attribute(pugi::xml_node node, const char* name, const std::string& value);
void set_content(pugi::xml_node node, const std::string& text);

/// The ids of a document's elements.
class IdSet {
 public:
  IdSet(const pugi::xml_node& root, const char* attribute_name);

  bool contains(const std::string& id) const { return ids_.contains(id); }
  /// Reserves and returns `prefix` with a number that makes it unique.
  std::string allocate(const std::string& prefix);

 private:
  std::set<std::string> ids_;
  size_t last_number_ = 0;
};

}  // namespace midad
