// The contract of readers, writers and reporters. The functions are as `check_contract`.
#pragma once

#include "plugin_tools/contract.hpp"

namespace midad {

std::string check_reader(const StageType& type, const Fixture& fixture);
std::string check_writer(const StageType& type, const Fixture& fixture);
std::string check_reporter(const StageType& type, const Fixture& fixture);

}  // namespace midad
