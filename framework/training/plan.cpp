#include "training/plan.hpp"

#include <format>
#include <midad/types.hpp>

#include "host/extensions.hpp"
#include "host/parameters.hpp"

namespace midad {

std::vector<Slot> select_stages_to_fit(const Pipeline& pipeline, bool has_validation) {
  const bool is_fine_tuning = std::ranges::none_of(pipeline.nodes, &Node::is_untrained);
  std::vector<Slot> slots;
  for (Slot slot = 1; slot <= pipeline.nodes.size(); ++slot) {
    const Node& node = pipeline.nodes[slot - 1];
    const std::vector<bool> is_dependency = pipeline.find_required_slots({slot});
    const bool is_outdated =
        is_fine_tuning || std::ranges::any_of(slots, [&](Slot fitted_slot) { return is_dependency[fitted_slot]; });
    // A few new samples are too few to fit a threshold, so only --val recalibrates.
    const bool needs_refit = (is_fine_tuning && node.type->has(MIDAD_FINE_TUNES)) ||
                             (is_outdated && node.type->has(MIDAD_CALIBRATES) && has_validation);
    if (node.is_untrained() || (node.type->is_trainable() && needs_refit && !node.is_frozen)) slots.push_back(slot);
  }
  if (slots.empty()) throw Error(pipeline.name + " has no stage that can be trained");
  return slots;
}

Slot select_stage_to_adapt(const Pipeline& pipeline) {
  pipeline.require_trained();
  std::vector<Slot> slots;
  for (Slot slot = 1; slot <= pipeline.nodes.size(); ++slot) {
    const Node& node = pipeline.nodes[slot - 1];
    if (node.state && !node.is_frozen && begin_adaptation(*node.stage)) slots.push_back(slot);
  }
  if (slots.size() != 1) {
    throw Error(std::format("`adapt` needs exactly one line recogniser that is not frozen, and {} has {}",
                            pipeline.name, slots.size()));
  }
  return slots.front();
}

Slot find_line_images(const Pipeline& pipeline, const std::vector<Slot>& slots) {
  const auto get_node = [&](Slot slot) -> const Node& { return pipeline.nodes[slot - 1]; };
  const auto is_mapped = [&](Slot slot) { return get_node(slot).get_map_depth() > 0; };
  if (std::ranges::none_of(slots, is_mapped)) return 0;
  // The lines are the first list of images among the stage's dependencies.
  Slot images_slot = 0;
  for (Slot slot = slots.front(); slot > 0; slot = get_node(slot).inputs.front()) {
    if (get_node(slot).output.to_string() == "list<image>") images_slot = slot;
  }
  if (!pipeline.is_page_pipeline || images_slot == 0 || !std::ranges::all_of(slots, is_mapped)) {
    throw Error(get_node(*std::ranges::find_if(slots, is_mapped)).location +
                ": it is mapped over a list, whose items have no labels of their own. Train it in a pipeline of its "
                "own, and include the model");
  }
  return images_slot;
}

Pipeline make_line_view(Pipeline pipeline, Slot line_images) {
  if (line_images == 0) return pipeline;
  pipeline.is_page_pipeline = false;
  for (Node& node : std::span(pipeline.nodes).subspan(line_images)) {
    std::ranges::replace(node.inputs, line_images, Slot{0});
    for (int& lift : node.map_depths) lift = std::max(lift - 1, 0);
  }
  return pipeline;
}

bool append_calibration(const Registry& registry, Pipeline& pipeline) {
  Node node;
  node.type = registry.find_stage_if([](const StageType& type) {
    return type.has(MIDAD_CALIBRATES) && type.has(MIDAD_FINE_TUNES) && type.inputs.size() == 1 &&
           type.inputs[0].to_string() == Reading::type && type.output.to_string() == Reading::type;
  });
  if (!node.type) return false;
  node.id = node.location = node.type->name;
  node.has_text = true;
  const auto is_conflicting = [&](const Node& other) {
    return other.type->has(MIDAD_CALIBRATES) || other.id == node.id;
  };
  node.output = pipeline.nodes.back().output;
  if (node.output.to_string() != Reading::type || std::ranges::any_of(pipeline.nodes, is_conflicting)) return false;
  node.settings = check_parameters(node.type->parameters, {});
  node.inputs = {pipeline.nodes.size()};
  node.map_depths = {0};
  node.stage = std::make_shared<Stage>(*node.type);
  pipeline.nodes.push_back(node);
  if (node.type->version > 1) pipeline.stage_versions.set(node.type->name, node.type->version);
  auto stages = pipeline.document["stages"].as<std::vector<Value>>();
  stages.emplace_back(node.id);
  pipeline.document = Record(pipeline.document).set("stages", stages);
  return true;
}

}  // namespace midad
