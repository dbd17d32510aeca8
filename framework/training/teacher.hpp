// The trained model of --teacher, for distillation.
#pragma once

#include "runtime/executor.hpp"

namespace midad {

class Teacher {
 public:
  Teacher(const Registry& registry, const std::string& name);

  const std::vector<std::filesystem::path>& get_files() const { return pipeline_.files; }
  /// For each scan its text, which is empty if the teacher fails on it or rejects it.
  std::vector<std::string> label_images(const std::vector<Value>& scans) const;
  /// The slot of its last stage of this type or else of its last trained stage with the same ports; or 0.
  Slot find_matching_stage(const StageType& type) const;
  /// Calls the stage in `slot` with a list of one value for each port.
  Value call_stage(Slot slot, const Value& inputs) const;

 private:
  Pipeline pipeline_;
};

}  // namespace midad
