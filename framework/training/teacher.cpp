#include "training/teacher.hpp"

#include "runtime/conversions.hpp"
#include "runtime/results.hpp"

namespace midad {

Teacher::Teacher(const Registry& registry, const std::string& name) : pipeline_(load_pipeline(registry, name)) {
  pipeline_.require_trained();
  const Node& last_node = pipeline_.nodes.back();
  if (pipeline_.is_page_pipeline || !last_node.has_text || last_node.output.depth > 0 ||
      last_node.output.base == Page::type)
    throw Error("--teacher " + name + ": it must give a reading of one line or word");
}

std::vector<std::string> Teacher::label_images(const std::vector<Value>& scans) const {
  std::vector<Item> items(scans.size(), {std::vector<Value>(pipeline_.nodes.size() + 1)});
  for (size_t i = 0; i < scans.size(); ++i) items[i].slots[0] = scans[i];
  for (Slot slot = 1; slot <= pipeline_.nodes.size(); ++slot) Executor{pipeline_}.compute_slot(slot, items);
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) {
    const std::string& type = pipeline_.nodes.back().output.base;
    texts.push_back(get_accepted_text(convert_text_value(item.slots.back(), type, Reading::type, nullptr)));
  }
  return texts;
}

Slot Teacher::find_matching_stage(const StageType& type) const {
  Slot fallback = 0;
  for (Slot slot = pipeline_.nodes.size(); slot > 0; --slot) {
    const StageType& other = *pipeline_.nodes[slot - 1].type;
    if (&other == &type) return slot;
    if (fallback == 0 && other.is_trainable() && other.output.to_string() == type.output.to_string() &&
        std::ranges::equal(other.inputs, type.inputs, {}, &PortType::to_string, &PortType::to_string))
      fallback = slot;
  }
  return fallback;
}

Value Teacher::call_stage(Slot slot, const Value& inputs) const {
  const std::vector<Slot>& ports = pipeline_.nodes[slot - 1].inputs;
  if (inputs.size() != ports.size()) throw Error("the teacher's stage has a different number of inputs");
  Item item{std::vector<Value>(slot + 1)};
  for (size_t port = 0; port < ports.size(); ++port) item.slots[ports[port]] = inputs.items()[port];
  Executor{pipeline_}.compute_slot(slot, {&item, 1});
  return item.slots[slot];
}

}  // namespace midad
