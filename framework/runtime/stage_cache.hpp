// Lets several pipelines share the results of their common stages.
#pragma once

#include <unordered_map>

#include "pipeline/pipeline.hpp"

namespace midad {

/// Results are found by the identity of the input values, so all pipelines must get the same scan values.
class StageCache {
 public:
  /// Replaces the stages whose result depends only on the scan by memoising ones, and returns their slots. A stage's
  /// results stay in memory until the last pipeline that has it is destroyed.
  std::vector<Slot> share_stages(Pipeline& pipeline);

 private:
  std::unordered_map<uint64_t, std::weak_ptr<Stage>> stages_by_hash_;
};

}  // namespace midad
