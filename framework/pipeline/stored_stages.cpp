#include "pipeline/stored_stages.hpp"

#include <format>

#include "host/parameters.hpp"
#include "storage/json_text.hpp"

namespace midad {

void StoredStages::add_model(const Value& model, const std::string& prefix) {
  for (const Value& table : {model["stages"], model["includes"]}) {
    for (size_t i = 0; i < table.size(); ++i)
      entries_[prefix + std::string(table.name(i))] = {table.items()[i], prefix};
  }
}

Value StoredStages::find_entry(const std::string& id) const {
  const auto found = entries_.find(id);
  return found == entries_.end() ? Value() : found->second.stored;
}

void StoredStages::remove_entry(const std::string& id) {
  std::erase_if(entries_, [&](const auto& entry) {
    if (entry.first != id && !entry.first.starts_with(id + "/")) return false;
    if (entry.second.stored["locked"].flag()) throw RetrainingRequired{std::format("stage \"{}\"", id)};
    return true;
  });
}

void StoredStages::check_node(const Pipeline& pipeline, const Node& node) const {
  const auto found = entries_.find(node.id);
  if (found == entries_.end()) return;
  const auto& [stored, prefix] = found->second;
  if (!stored["locked"].flag() && !stored["state"]) return;

  const Value& settings = stored["with"];
  for (size_t i = 0; i < settings.size(); ++i) {
    const std::string_view name = settings.name(i);
    if (find_parameter(node.type->parameters, name)["tunable"].flag()) continue;
    if (format_json(settings.items()[i]) != format_json(node.settings[name]))
      throw RetrainingRequired{std::format("{}.{}", node.id, name)};
  }
  const auto inputs = stored["in"].as<std::vector<std::string>>();
  for (size_t i = 0; stored["locked"].flag() && i < node.inputs.size(); ++i) {
    const std::string source = pipeline.get_source_id(node.inputs[i]);
    const bool is_external = source == "scan" || !source.starts_with(prefix);
    if (inputs.size() != node.inputs.size() || (is_external ? "scan" : source.substr(prefix.size())) != inputs[i]) {
      throw RetrainingRequired{std::format("the input of \"{}\"", node.id)};
    }
  }
}

}  // namespace midad
