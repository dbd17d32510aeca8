#include "host/registry.hpp"

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <format>
#include <midad/services.hpp>
#include <set>
#include <sstream>

#include "host/spelling.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

std::set<fs::path> list_libraries(const fs::path& plugin_path) {
  if (!fs::exists(plugin_path)) throw Error(std::format("plugin path {} does not exist", plugin_path.string()));
  if (!fs::is_directory(plugin_path)) return {fs::canonical(plugin_path)};
  std::set<fs::path> libraries;
  for (const auto& entry : fs::directory_iterator(plugin_path)) {
    if (entry.path().extension() == ".so") libraries.insert(fs::weakly_canonical(entry.path()));
  }
  return libraries;
}

}  // namespace

fs::path Registry::get_program_prefix() { return boost::dll::program_location().parent_path().parent_path(); }

Registry::Registry(const fs::path& prefix, std::vector<fs::path> plugin_paths) : prefix_(prefix) {
  const char* variable = std::getenv("MIDAD_PLUGIN_PATH");
  std::istringstream directories(variable ? variable : "");
  for (std::string directory; std::getline(directories, directory, ':');) {
    if (!directory.empty()) plugin_paths.emplace_back(directory);
  }
  plugin_paths.insert(plugin_paths.begin(), prefix / "lib/midad/plugins");
  std::set<fs::path> loaded_paths;
  for (const fs::path& plugin_path : plugin_paths) {
    for (const fs::path& library : list_libraries(plugin_path)) {
      if (!loaded_paths.insert(library).second) continue;
      const Value error = catching([&] { load_library(library); });
      if (error) load_errors_.push_back(std::format("{}: {}", library.string(), error.text()));
    }
  }
  for (const auto& entry : fs::recursive_directory_iterator(prefix / "share/midad/pipelines")) {
    const fs::path& file = entry.path();
    if (file.extension() == ".json" || file.extension() == ".midad") pipelines_[file.stem().string()] = file;
    if (file.parent_path().filename() == "styles") styles_[file.stem().string()] = file;
  }
}

void Registry::load_library(const fs::path& library) {
  // Never unloaded: values and thread-local destructors may point into the library until the process ends.
  static auto& handles = *new std::vector<boost::dll::shared_library>;
  const auto& handle = handles.emplace_back(library, boost::dll::load_mode::rtld_now);
  if (!handle.has("midad_plugin_entry")) throw Error("not a Midad plugin: it does not export midad_plugin_entry");
  const midad_plugin* plugin = handle.get<decltype(midad_plugin_entry)>("midad_plugin_entry")(detail::host);
  if (!plugin) throw Error("it needs a newer Midad");
  if (plugin->abi_version != MIDAD_ABI_VERSION) {
    throw Error(std::format("built for ABI {}, but this Midad has ABI {}", plugin->abi_version, MIDAD_ABI_VERSION));
  }
  std::vector<StageType> types;
  for (const midad_stage* stage : std::span(plugin->stages, plugin->count)) types.emplace_back(*stage, library);
  for (const StageType& type : types) {
    const auto [existing, is_new] = stages_.emplace(type.name, type);
    if (is_new) {
      load_order_.push_back(type.name);
      continue;
    }
    load_errors_.push_back(std::format("{} is ignored for the stage \"{}\": {} has that name already", library.string(),
                                       type.name, existing->second.library.string()));
    log("midad: " + load_errors_.back());
  }
}

const StageType* Registry::find_stage(std::string_view name) const {
  const auto found = stages_.find(name);
  return found == stages_.end() ? nullptr : &found->second;
}

const StageType* Registry::find_stage_if(const std::function<bool(const StageType&)>& predicate) const {
  for (const std::string& name : load_order_) {
    if (const StageType& type = stages_.at(name); predicate(type)) return &type;
  }
  return nullptr;
}

Error Registry::make_unknown_name_error(std::string_view kind, std::string_view name,
                                        const std::vector<std::string>& valid_names) const {
  std::string message = format_unknown_name(kind, name, valid_names);
  if (kind == "stage" || kind == "format") {
    const size_t max_typo_distance = std::clamp<size_t>(name.size() / 3, 1, 2);
    const auto is_similar = [&](std::string_view other) { return edit_distance(name, other) <= max_typo_distance; };
    if (std::ranges::any_of(valid_names, is_similar)) {
      message += " If the name is right, the plugin that provides it is missing";
    } else {
      message = std::format("unknown {} \"{}\": the plugin that provides it is missing", kind, name);
    }
    message += "; install it, or name its directory with --plugin-path. `midad stages` lists what is loaded";
  }
  for (const std::string& error : load_errors_) message += "\n  a plugin did not load: " + error;
  return Error(message);
}

}  // namespace midad
