// Checks that a stage satisfies the ABI's contract.
#pragma once

#include "host/stage.hpp"

namespace midad {

/// What a stage needs in order to be called.
struct Fixture {
  Value settings;
  std::vector<std::filesystem::path> files;  ///< For a reader: files that it must accept.
  std::vector<Value> images = {};            ///< For any other stage: inputs that replace the synthetic images.
};

/// Returns a description of what was checked, and of what could not be. Throws for the first violation.
std::string check_contract(const StageType& type, const Fixture& fixture);

}  // namespace midad
