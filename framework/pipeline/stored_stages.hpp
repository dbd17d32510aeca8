// The stage entries of the models in a pipeline. Rejects settings that would invalidate a trained state.
#pragma once

#include <map>

#include "pipeline/pipeline.hpp"

namespace midad {

/// Thrown when a setting changes a trained stage or its input.
struct RetrainingRequired {
  std::string change;
};

class StoredStages {
 public:
  /// Adds `prefix` to each of the model's ids.
  void add_model(const Value& model, const std::string& prefix);

  /// A stage (with "use", "with" and optionally "state"), an include (with "use" and "document"), or nothing.
  Value find_entry(const std::string& id) const;
  /// Removes `id` and the entries nested in it. Throws RetrainingRequired if one of them is locked.
  void remove_entry(const std::string& id);
  /// Throws RetrainingRequired if `node` differs from its entry in a fixed parameter or input.
  void check_node(const Pipeline& pipeline, const Node& node) const;

 private:
  struct Entry {
    Value stored;
    std::string prefix;
  };
  std::map<std::string, Entry> entries_;
};

}  // namespace midad
