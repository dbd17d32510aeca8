// Upgrades the stages that a model stores to the versions of the installed stage types.
#pragma once

#include "host/registry.hpp"

namespace midad {

/// The version of `type` that wrote `model`; 1 if the model records none.
uint32_t get_stored_version(const Value& model, const StageType& type);

/// Returns `model` with current parameters and states in "stages". Its other entries, including the versions, are
/// unchanged. Throws if a stored version is newer than the installed one.
Value migrate_stages(const Registry& registry, const Value& model);

}  // namespace midad
