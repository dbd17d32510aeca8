#include "session/plugin_development.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <format>

#include "host/errors.hpp"
#include "pipeline/settings.hpp"
#include "plugin_tools/contract.hpp"
#include "storage/json_text.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// `entry` is the stage's object in the fixtures file, whose paths are relative to `directory`. --set overrides it.
Fixture make_fixture(const Registry& registry, const StageType& type, const Value& entry, const fs::path& directory,
                     CommandLineSettings& command_line) {
  Record settings(entry["with"]);
  for (const Value& declaration : type.parameters.items()) {
    const std::string name(declaration["name"].text());
    const Value& value = entry["with"][name];
    const auto setting = command_line.find_parameter(type.name, name).or_else([&] {
      return value ? std::optional(Setting{value, directory}) : std::nullopt;
    });
    std::vector<fs::path> files;
    if (setting) settings.set(name, resolve_setting(*setting, type, name, files));
  }
  Fixture fixture{settings, {}};
  for (const Value& file : entry["files"].items()) fixture.files.push_back(directory / file.text());
  if (!type.is_pipeline_stage() || fixture.files.empty()) return fixture;
  Inputs inputs(registry, make_path_inputs({fixture.files.begin(), fixture.files.end()}), {});
  while (const auto page = inputs.read_next_entry()) {
    for (const InputLine& line : Document(load_document(*page).checked()).lines) fixture.images.push_back(line.image);
  }
  return fixture;
}

}  // namespace

void create_plugin_project(const Registry& registry, const std::string& directory_name) {
  constexpr size_t max_template_bytes = 1 << 20;
  const fs::path directory = fs::absolute(fs::path(directory_name) / "").lexically_normal().parent_path();
  if (fs::exists(directory) && !(fs::is_directory(directory) && fs::is_empty(directory)))
    throw Error(directory_name + " exists and is not an empty directory");
  std::string name = directory.filename().string();
  std::ranges::replace_if(
      name, [](char character) { return !std::isalnum(static_cast<unsigned char>(character)); }, '_');
  // CMake reserves these target names.
  if (name == "test" || name == "all" || name == "install" || name == "clean" || name == "help") name += "_plugin";
  const fs::path data_directory = registry.get_prefix() / "share/midad";
  const std::map<std::string, fs::path> files{{"CMakeLists.txt", "template/CMakeLists.txt"},
                                              {"pipeline.json", "template/pipeline.json"},
                                              {"stages.cpp", "examples/row_ink.cpp"}};
  for (const auto& [file, source] : files) {
    std::string text = read_file(data_directory / source, max_template_bytes);
    for (const char* placeholder : {"acme", "@NAME@"}) boost::replace_all(text, placeholder, name);
    boost::replace_all(text, "@PREFIX@", registry.get_prefix().string());
    write_file(directory / file, text);
  }
}

size_t test_plugin(const Registry& registry, const PluginTestOptions& options,
                   const std::function<void(bool, std::string_view)>& on_result) {
  if (!fs::is_regular_file(options.library)) throw Error("there is no file " + options.library);
  const fs::path library = fs::canonical(options.library);
  const fs::path fixtures_path = options.fixtures_path.empty()
                                     ? registry.get_prefix() / "share/midad/fixtures/fixtures.json"
                                     : options.fixtures_path;
  const Value fixtures = call_with_location(fixtures_path.string(), [&] { return read_json(fixtures_path); });
  const Registry test_registry(registry.get_prefix(), {library});
  CommandLineSettings command_line(options.settings);
  size_t failure_count = 0, stage_count = 0;
  const auto report_result = [&](bool is_failure, std::string_view message) {
    failure_count += is_failure;
    on_result(is_failure, message);
  };
  for (const std::string& error : test_registry.get_load_errors()) {
    if (error.starts_with(library.string())) report_result(true, error);
  }
  for (const auto& [name, type] : test_registry.get_stages()) {
    if (type.library != library) continue;
    ++stage_count;
    const Value outcome = catching([&] {
      return check_contract(
          type, make_fixture(test_registry, type, fixtures[name], fixtures_path.parent_path(), command_line));
    });
    report_result(outcome.is_error(), std::format("{}: {}", name, outcome.text()));
  }
  if (stage_count + failure_count == 0) report_result(true, options.library + " holds no stage");
  if (failure_count == 0) command_line.require_all_used();
  return failure_count;
}

}  // namespace midad
