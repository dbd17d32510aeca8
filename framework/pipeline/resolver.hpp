// Resolves a pipeline's JSON, with its variables, includes and models, to a flat list of nodes.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

/// Fills in `pipeline` from its name, except for the nodes' port types and stage instances. Returns the result's slot.
Slot resolve_pipeline(const Registry& registry, const std::vector<std::string>& settings, Pipeline& pipeline);

}  // namespace midad
