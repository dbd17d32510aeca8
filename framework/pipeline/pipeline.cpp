#include "pipeline/pipeline.hpp"

#include <format>
#include <midad/document.hpp>

#include "host/errors.hpp"
#include "host/spelling.hpp"
#include "pipeline/resolver.hpp"

namespace midad {
namespace {

/// The type that a port with `port_base` receives from `source`, after the conversions of runtime/conversions.hpp.
PortType get_converted_type(const Node& source, const std::string& port_base) {
  if (!source.has_text || (port_base != Line::type && port_base != Reading::type)) return source.output;
  return {port_base, source.output.depth + (source.output.base == Page::type ? 1 : 0)};
}

void check_types(Pipeline& pipeline, Node& node) {
  const StageType& type = *node.type;
  if (!type.has(MIDAD_VARIADIC) && node.inputs.size() != type.inputs.size()) {
    throw Error(std::format("\"{}\" takes {} input(s), but \"in\" names {}", type.name, type.inputs.size(),
                            node.inputs.size()));
  }
  Node scan;
  scan.id = "scan";
  scan.output = {Image::type};
  node.has_text = type.output.base == Reading::type || type.output.base == Page::type;
  for (size_t port = 0; port < node.inputs.size(); ++port) {
    const Node& source = node.inputs[port] == 0 ? scan : pipeline.nodes[node.inputs[port] - 1];
    const PortType& expected = node.get_port_type(port);
    const PortType actual = get_converted_type(source, expected.base);
    if (actual.base != expected.base || actual.depth < expected.depth) {
      throw Error(std::format("\"{}\" takes {}, but \"{}\" gives {}", type.name, expected.to_string(), source.id,
                              source.output.to_string()));
    }
    node.map_depths.push_back(actual.depth - expected.depth);
    node.has_text |= source.has_text && expected.base == Line::type && type.output.base == Line::type;
  }
  node.output = {type.output.base, type.output.depth + node.get_map_depth()};
}

/// Removes the nodes that the result does not depend on, such as features that a substituted classifier ignores.
void remove_unused_nodes(Pipeline& pipeline, Slot result) {
  const std::vector<bool> is_required = pipeline.find_required_slots({result});
  std::vector<Slot> new_slots(is_required.size());
  std::vector<Node> used_nodes;
  for (Slot slot = 1; slot < is_required.size(); ++slot) {
    if (!is_required[slot]) continue;
    Node& node = used_nodes.emplace_back(std::move(pipeline.nodes[slot - 1]));
    for (Slot& input : node.inputs) input = new_slots[input];
    new_slots[slot] = used_nodes.size();
  }
  pipeline.nodes = std::move(used_nodes);
}

}  // namespace

std::vector<bool> Pipeline::find_required_slots(const std::vector<Slot>& slots) const {
  std::vector<bool> is_required(nodes.size() + 1);
  for (const Slot slot : slots) is_required[slot] = true;
  for (Slot slot = nodes.size(); slot > 0; --slot) {
    if (!is_required[slot]) continue;
    for (const Slot input : nodes[slot - 1].inputs) is_required[input] = true;
  }
  return is_required;
}

std::string Pipeline::get_source_id(Slot slot) const {
  while (slot > 0 && nodes[slot - 1].type->has(MIDAD_AUGMENTS)) slot = nodes[slot - 1].inputs[0];
  return slot == 0 ? "scan" : nodes[slot - 1].id;
}

void Pipeline::require_trained() const {
  const auto node = std::ranges::find_if(nodes, &Node::is_untrained);
  if (node == nodes.end()) return;
  throw Error(std::format(
      "stage \"{}\" of {} is not trained. Train it, then use the model as PIPELINE:\n  midad train {} DATA -o MODEL",
      node->id, name, name));
}

Pipeline load_pipeline(const Registry& registry, const std::string& name, const std::vector<std::string>& settings) {
  Pipeline pipeline;
  pipeline.name = name;
  const Slot result = resolve_pipeline(registry, settings, pipeline);
  if (result == 0) throw Error(name + ": the pipeline has no stages");
  for (Node& node : pipeline.nodes) {
    call_with_location(node.location, [&] {
      check_types(pipeline, node);
      node.stage = std::make_shared<Stage>(*node.type, node.settings);
      if (node.state) node.stage->load(node.state);
    });
  }
  remove_unused_nodes(pipeline, result);
  return pipeline;
}

void truncate_pipeline(Pipeline& pipeline, const std::string& id) {
  std::vector<std::string> ids;
  for (Slot slot = pipeline.nodes.size(); slot > 0; --slot) {
    ids.push_back(pipeline.nodes[slot - 1].id);
    if (std::format("/{}/", ids.back()).contains(std::format("/{}/", id))) return remove_unused_nodes(pipeline, slot);
  }
  throw Error("--stage: " + format_unknown_name("stage id", id, ids));
}

}  // namespace midad
