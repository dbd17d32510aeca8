// Helpers of the ALTO and PAGE parsers. The document's depth has been checked, so they may recurse.
#pragma once

#include <map>
#include <pugixml.hpp>

#include "input/layout_file.hpp"

namespace midad {

Layout parse_alto(const pugi::xml_node& root);
Layout parse_page(const pugi::xml_node& root);

std::string_view get_local_name(const pugi::xml_node& node);
pugi::xml_node find_child(const pugi::xml_node& parent, std::string_view name);
/// In document order, without those nested in a match.
std::vector<pugi::xml_node> find_descendants(const pugi::xml_node& parent, std::string_view name);

Path parse_points(std::string text);
/// The points of PAGE's child element `name`.
Path parse_child_points(const pugi::xml_node& parent, std::string_view name);
/// Of several TextEquiv elements, PAGE makes the one with the lowest index the primary one.
pugi::xml_node find_primary_transcription(const pugi::xml_node& parent);
/// In degrees, from -180 to 180.
double parse_angle(const pugi::xml_attribute& attribute);
/// Sets `attributes` and `rotation`.
Markup make_markup(const pugi::xml_node& node, double rotation = 0);
/// Gives `region` an id in the attribute `id_name` if it has none, and returns it.
std::string ensure_region_id(pugi::xml_node region, const char* id_name);

/// Positions in an explicit reading order, by id.
class ReadingRanks {
 public:
  explicit ReadingRanks(const char* id_name) : id_name_(id_name) {}

  /// False if `id` has a rank already, which it keeps.
  bool append(const std::string& id) { return !id.empty() && ranks_.emplace(id, ranks_.size()).second; }
  bool empty() const { return ranks_.empty(); }
  /// The node's rank, else the lowest of its descendants, else that of its nearest ranked ancestor, else the last.
  size_t get_rank(pugi::xml_node node) const;
  /// Stable.
  void sort(std::vector<pugi::xml_node>& nodes) const;

 private:
  size_t get_subtree_rank(const pugi::xml_node& node) const;

  const char* id_name_;
  std::map<std::string, size_t, std::less<>> ranks_;
};

}  // namespace midad
