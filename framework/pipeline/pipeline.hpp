// A pipeline with its variables and includes resolved: a flat, checked list of configured stages.
#pragma once

#include <memory>

#include "host/registry.hpp"

namespace midad {

/// The index of a value in an item: slot 0 is the scan, and slot i + 1 the output of node i.
using Slot = size_t;

struct Node {
  std::string id;        ///< Ids from included pipelines are prefixed: "classifier/frames".
  std::string location;  ///< File and position, for messages.
  const StageType* type = nullptr;
  Value settings;  ///< Every parameter.
  std::vector<Slot> inputs;
  Value state;             ///< The trained state; nothing before training.
  bool is_frozen = false;  ///< Excluded from fine-tuning.

  PortType output;
  bool has_text = false;        ///< The output consists of readings, pages, or lines that were derived from them.
  std::vector<int> map_depths;  ///< For each input, the number of list levels that the stage is mapped over.
  std::shared_ptr<Stage> stage;

  int get_map_depth() const { return std::ranges::max(map_depths); }
  const PortType& get_port_type(size_t port) const { return type->inputs[std::min(port, type->inputs.size() - 1)]; }
  bool needs_training_images() const { return !type->has(MIDAD_CALIBRATES) && !type->has(MIDAD_LEARNS_TEXT); }
  bool is_untrained() const { return type->is_trainable() && !state; }
};

struct Pipeline {
  std::string name;  ///< The PIPELINE argument.
  Value document;    ///< The source JSON.
  Value includes;    ///< The JSON of each included pipeline, by id.
  Value history;     ///< One record for each training.
  /// The versions above 1 of the stage types in `document` and `includes`, by name.
  Record stage_versions;
  bool is_page_pipeline = false;
  /// Every file that was read to resolve it, the root document first: JSON, models and file parameters.
  std::vector<std::filesystem::path> files;
  std::vector<Node> nodes;  ///< In dependency order; the last computes the result.

  /// For each slot, whether it is one of `slots` or a dependency of one.
  std::vector<bool> find_required_slots(const std::vector<Slot>& slots) const;
  /// The id of a slot's producer, skipping augmenters, since they preserve the type and meaning of a value.
  std::string get_source_id(Slot slot) const;
  /// Throws with the `train` command to run.
  void require_trained() const;
};

/// `name` is a JSON file, a model or a shipped name; `settings` are the KEY=VALUE arguments of --set.
Pipeline load_pipeline(const Registry& registry, const std::string& name,
                       const std::vector<std::string>& settings = {});

/// Makes the last stage with the id `id`, or in the include `id`, the result. As in --set, `id` may omit its prefix.
void truncate_pipeline(Pipeline& pipeline, const std::string& id);

}  // namespace midad
