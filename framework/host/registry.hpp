// Loads plugins, and indexes the shipped pipelines and styles.
#pragma once

#include <functional>
#include <map>

#include "host/stage.hpp"

namespace midad {

class Registry {
 public:
  using PathsByName = std::map<std::string, std::filesystem::path, std::less<>>;

  /// Loads every NAME.so in `prefix`/lib/midad/plugins, in `plugin_paths` and in MIDAD_PLUGIN_PATH, in that order.
  Registry(const std::filesystem::path& prefix, std::vector<std::filesystem::path> plugin_paths);

  /// The parent of the running program's directory.
  static std::filesystem::path get_program_prefix();

  const std::filesystem::path& get_prefix() const { return prefix_; }
  const StageType* find_stage(std::string_view name) const;
  /// The first match in load order, so that a shipped stage takes precedence; or null.
  const StageType* find_stage_if(const std::function<bool(const StageType&)>& predicate) const;
  const std::map<std::string, StageType, std::less<>>& get_stages() const { return stages_; }
  /// A message for each library or stage that could not be loaded.
  const std::vector<std::string>& get_load_errors() const { return load_errors_; }
  /// The error for a `name` that is not in `valid_names`. It lists the load errors, since one may be the cause.
  Error make_unknown_name_error(std::string_view kind, std::string_view name,
                                const std::vector<std::string>& valid_names) const;

  const PathsByName& get_pipelines() const { return pipelines_; }
  /// The shipped recipes of `midad synth`.
  const PathsByName& get_styles() const { return styles_; }

 private:
  void load_library(const std::filesystem::path& library);

  std::map<std::string, StageType, std::less<>> stages_;
  std::vector<std::string> load_order_, load_errors_;
  PathsByName pipelines_, styles_;
  std::filesystem::path prefix_;
};

}  // namespace midad
