// `midad new-plugin` and `midad test-plugin`.
#pragma once

#include "session/session.hpp"

namespace midad {

/// Writes a CMake project into `directory_name`, which must be new or empty.
void create_plugin_project(const Registry& registry, const std::string& directory_name);

struct PluginTestOptions {
  std::string library;
  std::vector<std::string> settings;
  std::filesystem::path fixtures_path;  ///< If empty, the installation's own fixtures.
};

/// Calls `on_result` for each stage and each load error of the library. Returns the number of failures.
size_t test_plugin(const Registry& registry, const PluginTestOptions& options,
                   const std::function<void(bool is_failure, std::string_view message)>& on_result);

}  // namespace midad
