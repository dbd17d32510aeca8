#include "pipeline/resolver.hpp"

#include <format>

#include "host/errors.hpp"
#include "host/extensions.hpp"
#include "host/parameters.hpp"
#include "host/spelling.hpp"
#include "pipeline/migration.hpp"
#include "pipeline/model.hpp"
#include "pipeline/settings.hpp"
#include "pipeline/stored_stages.hpp"
#include "storage/hash.hpp"
#include "storage/json_text.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr int max_include_depth = 16;
constexpr size_t max_stage_count = 2000;

using Variables = std::map<std::string, Setting>;

/// The JSON of one pipeline.
struct Definition {
  Value json;
  fs::path file;
  Value model;              ///< The model that stores `json`, as its pipeline or as an include.
  Variables defaults = {};  ///< From the files that extend it.
  bool is_stored_include = false;

  bool is_model() const { return model && !is_stored_include; }
};

/// The names and inputs that are visible to the stages of one definition.
struct Scope {
  Definition definition;
  std::string prefix;
  std::vector<Slot> inputs;
  bool is_frozen = false;
  int depth = 0;
  Slot scan = 0;
  Variables variables = {};
  std::map<std::string, std::vector<Slot>> outputs = {};
};

template <class Map>
std::vector<std::string> list_keys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

const Value& get_typed_field(const Value& object, const char* key, midad_kind kind, const char* kind_description) {
  const Value& value = object[key];
  if (value && value.kind() != kind) throw Error(std::format("\"{}\" must be {}", key, kind_description));
  return value;
}

void check_keys(const Value& object, const char* kind, const std::vector<std::string>& valid_keys) {
  if (object.kind() != MIDAD_RECORD) throw Error(std::format("{} must be a JSON object", kind));
  for (size_t i = 0; i < object.size(); ++i) {
    if (std::ranges::find(valid_keys, object.name(i)) == valid_keys.end())
      throw Error(format_unknown_name("key", object.name(i), valid_keys));
  }
}

void check_version(const Value& json) {
  if (json["version"] && format_json(json["version"]) != "1") throw Error("\"version\" must be 1");
}

std::vector<std::string> list_field_names(const Value& record) {
  std::vector<std::string> names(record.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = record.name(i);
  return names;
}

/// An include's name as a model stores it. A hash replaces a path's directories, which may be private.
std::string redact_path(std::string_view use) {
  const fs::path path(use);
  if (!path.has_parent_path()) return std::string(use);
  return std::format("{}#{:04x}", path.filename().string(), static_cast<uint16_t>(compute_fingerprint(use)));
}

Setting substitute_variable(const Scope& scope, const Value& value) {
  const fs::path directory = scope.definition.file.parent_path();
  if (value.kind() != MIDAD_TEXT || !value.text().starts_with('$')) return {value, directory};
  const std::string name(value.text().substr(1));
  if (name.starts_with('$')) return {name, directory};
  const auto found = scope.variables.find(name);
  if (found == scope.variables.end()) throw Error(format_unknown_name("variable", name, list_keys(scope.variables)));
  return found->second;
}

std::vector<Slot> resolve_inputs(const Scope& scope, const Value& names) {
  std::vector<Slot> slots;
  for (const Value& name : names.kind() == MIDAD_LIST ? names.items() : std::span(&names, 1)) {
    if (name.kind() != MIDAD_TEXT) throw Error("\"in\" must be a stage's id or a list of ids");
    const auto found = scope.outputs.find(std::string(name.text()));
    if (found == scope.outputs.end())
      throw Error("\"in\": " + format_unknown_name("earlier stage", name.text(), list_keys(scope.outputs)));
    slots.insert(slots.end(), found->second.begin(), found->second.end());
  }
  if (slots.empty()) throw Error("\"in\" is empty");
  return slots;
}

Variables resolve_arguments(const Scope& scope, const Value& entry) {
  const Value& values = get_typed_field(entry, "with", MIDAD_RECORD, "an object");
  Variables arguments;
  for (size_t i = 0; i < values.size(); ++i)
    arguments[std::string(values.name(i))] = substitute_variable(scope, values.items()[i]);
  return arguments;
}

std::string choose_id(const Scope& scope, const Value& entry) {
  if (const Value& explicit_id = get_typed_field(entry, "id", MIDAD_TEXT, "a string")) {
    std::string id(explicit_id.text());
    if (id.empty() || id.find('/') != std::string::npos) throw Error("an id must not be empty or contain \"/\"");
    if (scope.outputs.contains(id)) throw Error(std::format("the id \"{}\" is already used", id));
    return id;
  }
  const fs::path use(entry["use"].text().substr(entry["use"].text().starts_with('$') ? 1 : 0));
  const std::string base =
      (use.extension() == ".json" || use.extension() == ".midad" ? use.stem() : use.filename()).string();
  std::string id = base;
  for (int copy_number = 2; scope.outputs.contains(id); ++copy_number) id = std::format("{}_{}", base, copy_number);
  return id;
}

bool has_page_input(const Definition& definition) {
  const Value& input = definition.json["input"];
  return input.kind() == MIDAD_TEXT && input.text() == "page";
}

class Resolver {
 public:
  Resolver(const Registry& registry, const std::vector<std::string>& settings, Pipeline& pipeline)
      : registry_(registry), command_line_(settings), pipeline_(pipeline) {}

  Slot run() {
    const Definition root = open_root();
    pipeline_.history = root.model["history"];
    Scope scope{root, "", {0}};
    const Slot result = add_definition(scope, {}).back();
    pipeline_.document = scope.definition.json;
    pipeline_.is_page_pipeline = has_page_input(root);
    pipeline_.includes = includes_;
    command_line_.require_all_used();
    return result;
  }

 private:
  /// JSON text in place of a name gets a name from its hash. Its paths are relative to the working directory.
  Definition open_root() {
    if (std::error_code error_code; !pipeline_.name.starts_with('{') || fs::exists(pipeline_.name, error_code))
      return open_definition({pipeline_.name, {}}, "pipeline");
    const std::string text =
        std::exchange(pipeline_.name, std::format("<pipeline {:08x}>", hash_bytes(pipeline_.name) >> 32));
    return call_with_location(pipeline_.name, [&] { return make_definition(parse_json(text), pipeline_.name, 0); });
  }

  Definition make_definition(const Value& json, const fs::path& file, int depth) {
    return json.kind() == MIDAD_RECORD && json["extends"] ? extend_definition(json, file, depth)
                                                          : Definition{json, file, {}};
  }

  Definition open_definition(const Setting& use, std::string_view kind, int depth = 0) {
    const std::string_view name = use.value.text();
    fs::path file = use.directory / name;
    if (!fs::is_regular_file(file)) {
      const auto shipped = registry_.get_pipelines().find(name);
      if (shipped != registry_.get_pipelines().end()) {
        file = shipped->second;
      } else if (name.find('/') != std::string::npos || file.extension() == ".json" || file.extension() == ".midad") {
        throw Error(std::format("there is no file {}", file.string()));
      } else {
        std::vector<std::string> names = list_keys(registry_.get_pipelines());
        for (const auto& [stage, type] : registry_.get_stages()) {
          if (kind == "stage" && type.is_pipeline_stage()) names.push_back(stage);
        }
        throw registry_.make_unknown_name_error(kind, name, names);
      }
    }
    pipeline_.files.push_back(file);
    return call_with_location(file.string(), [&]() -> Definition {
      if (is_model(file)) {
        const Value model = migrate_stages(registry_, read_model(file));
        return {model["pipeline"], file, model};
      }
      return make_definition(read_json(file), file, depth);
    });
  }

  /// The definition that `json` extends, with new defaults for its variables.
  Definition extend_definition(const Value& json, const fs::path& file, int depth) {
    check_keys(json, "a pipeline", {"$schema", "version", "summary", "extends", "vars"});
    check_version(json);
    if (depth == max_include_depth)
      throw Error(std::format("\"extends\" is nested more than {} deep; does a pipeline extend itself?", depth),
                  MIDAD_LIMIT_EXCEEDED);
    Definition base = open_definition({get_typed_field(json, "extends", MIDAD_TEXT, "a string"), file.parent_path()},
                                      "pipeline", depth + 1);
    const Value declared = get_typed_field(base.json, "vars", MIDAD_RECORD, "an object");
    const Value& new_defaults = get_typed_field(json, "vars", MIDAD_RECORD, "an object");
    Record variables(declared);
    for (size_t i = 0; i < new_defaults.size(); ++i) {
      const std::string name(new_defaults.name(i));
      if (!declared[name]) throw Error(format_unknown_name("variable", name, list_field_names(declared)));
      variables.set(name, new_defaults.items()[i]);
      base.defaults[name] = {new_defaults.items()[i], file.parent_path(), base.is_model()};
    }
    base.json = Record(base.json).set("vars", variables);
    return base;
  }

  /// `arguments` are the variables that the including stage sets. Writes migrated entries back to the scope's JSON.
  std::vector<Slot> add_definition(Scope& scope, const Variables& arguments) {
    const Value json = scope.definition.json;
    const std::string file = scope.definition.file.string();
    call_with_location(file, [&] {
      check_keys(json, "a pipeline", {"$schema", "version", "summary", "input", "vars", "stages", "extends"});
      check_version(json);
      if (const Value& input = get_typed_field(json, "input", MIDAD_TEXT, "a string");
          input && input.text() != "line" && input.text() != "page") {
        throw Error(format_unknown_name("input", input.text(), {"line", "page"}));
      }
      if (!get_typed_field(json, "stages", MIDAD_LIST, "a list")) throw Error("\"stages\" is missing");
      if (scope.definition.is_model()) stored_stages_.add_model(scope.definition.model, scope.prefix);
      declare_variables(scope, arguments);
    });
    scope.outputs = {{"scan", {scope.scan}}, {"input", scope.inputs}};
    std::vector<Slot> previous = scope.inputs;
    auto entries = json["stages"].as<std::vector<Value>>();
    for (size_t i = 0; i < entries.size(); ++i) {
      const bool is_name = entries[i].kind() == MIDAD_TEXT;
      Value entry = is_name ? Value(Record().set("use", entries[i])) : entries[i];
      const std::string location = std::format("{}: stages[{}]", file, i);
      previous = call_with_location(location, [&] { return add_entry(scope, entry, previous, location); });
      if (!is_name) entries[i] = entry;
    }
    scope.definition.json = Record(json).set("stages", entries);
    return previous;
  }

  void declare_variables(Scope& scope, const Variables& arguments) {
    const Value& declared = get_typed_field(scope.definition.json, "vars", MIDAD_RECORD, "an object");
    for (size_t i = 0; i < declared.size(); ++i) {
      const std::string name(declared.name(i));
      Setting setting{declared.items()[i], scope.definition.file.parent_path()};
      if (scope.definition.defaults.contains(name)) setting = scope.definition.defaults.at(name);
      setting = arguments.contains(name) ? arguments.at(name) : command_line_.find_variable(name).value_or(setting);
      if (!scope.prefix.empty()) {
        setting = command_line_.find_parameter(scope.prefix.substr(0, scope.prefix.size() - 1), name).value_or(setting);
      }
      scope.variables[name] = setting;
    }
    for (const auto& [name, setting] : arguments) {
      if (!scope.variables.contains(name))
        throw Error(format_unknown_name("variable", name, list_keys(scope.variables)));
    }
  }

  /// Migrates `entry` in place if it comes from a model.
  std::vector<Slot> add_entry(Scope& scope, Value& entry, const std::vector<Slot>& previous,
                              const std::string& location) {
    if (++entry_count_ > max_stage_count)
      throw Error(std::format("a pipeline may have at most {} stages", max_stage_count), MIDAD_LIMIT_EXCEEDED);
    check_keys(entry, "a stage that is not a string", {"id", "use", "with", "in", "frozen"});
    if (!get_typed_field(entry, "use", MIDAD_TEXT, "a string")) throw Error("\"use\" is missing");
    const std::string local_id = choose_id(scope, entry), id = scope.prefix + local_id;
    const std::vector<Slot> inputs = entry["in"] ? resolve_inputs(scope, entry["in"]) : previous;
    const bool is_frozen = scope.is_frozen || get_typed_field(entry, "frozen", MIDAD_FLAG, "true or false").flag();

    Setting use = substitute_variable(scope, entry["use"]);
    if (use.value.kind() != MIDAD_TEXT) throw Error("\"use\" must name a stage, a pipeline or a model");
    if (const Value stored = stored_stages_.find_entry(id); stored && !use.is_override) {
      use.value = stored["use"];
    } else if (stored && stored["use"].text() != use.value.text() &&
               stored["use"].text() != redact_path(use.value.text())) {
      stored_stages_.remove_entry(id);
    }

    const Value stored_include = stored_stages_.find_entry(id)["document"];
    const StageType* type = stored_include ? nullptr : registry_.find_stage(use.value.text());
    // A format may have the name of a pipeline.
    if (type && !type->is_pipeline_stage() && registry_.get_pipelines().contains(type->name)) type = nullptr;
    const Value& model = scope.definition.model;
    if (type && model && get_typed_field(entry, "with", MIDAD_RECORD, "an object") &&
        (!use.is_override || stored_stages_.find_entry(id))) {
      entry = Record(entry).set("with", migrate_parameters(*type, get_stored_version(model, *type), entry["with"]));
    }
    Variables arguments = resolve_arguments(scope, entry);
    if (type) {
      Node node;
      node.id = id;
      node.location = std::format("{} ({})", location, local_id);
      node.type = type;
      node.inputs = inputs;
      node.is_frozen = is_frozen;
      call_with_location(node.location, [&] { add_stage(node, arguments); });
      return scope.outputs[local_id] = {pipeline_.nodes.size()};
    }
    if (scope.depth == max_include_depth)
      throw Error(
          std::format("includes are nested more than {} deep; does a pipeline include itself?", max_include_depth),
          MIDAD_LIMIT_EXCEEDED);
    const Definition included = stored_include ? Definition{stored_include, scope.definition.file, model, {}, true}
                                               : open_definition(use, "stage");
    for (auto& [name, setting] : arguments) setting.is_override |= included.is_model();
    // In a line pipeline inside a page pipeline, "scan" is the line's image.
    const Slot scan = has_page_input(scope.definition) && !has_page_input(included) ? inputs.front() : scope.scan;
    Scope inner_scope{included, id + "/", inputs, is_frozen, scope.depth + 1, scan};
    includes_.set(id, {});  // An include is stored before those nested in it.
    const std::vector<Slot> outputs = add_definition(inner_scope, arguments);
    includes_.set(id, Record().set("use", redact_path(use.value.text())).set("document", inner_scope.definition.json));
    return scope.outputs[local_id] = outputs;
  }

  void add_stage(Node& node, Variables arguments) {
    const StageType& type = *node.type;
    if (!type.is_pipeline_stage())
      throw Error(std::format("\"{}\" reads or writes files, and cannot be used in a pipeline", type.name));
    for (const std::string& name : list_parameter_names(type.parameters)) {
      for (const std::string& stage : {type.name, node.id}) {
        if (auto setting = command_line_.find_parameter(stage, name)) arguments[name] = *setting;
      }
    }
    const Value stored = stored_stages_.find_entry(node.id);
    Record settings;
    for (size_t i = 0; i < stored["with"].size(); ++i) {
      const std::string_view name = stored["with"].name(i);
      if (!find_parameter(type.parameters, name)["per_training"].flag()) settings.set(name, stored["with"].items()[i]);
    }
    const Value inherited = settings;
    for (const auto& [name, setting] : arguments) {
      if (!setting.is_override && inherited[name]) continue;
      settings.set(name, resolve_setting(setting, type, name, pipeline_.files));
    }
    node.settings = check_parameters(type.parameters, settings);
    if (type.is_trainable()) node.state = stored["state"];
    stored_stages_.check_node(pipeline_, node);
    if (type.version > 1) pipeline_.stage_versions.set(type.name, type.version);
    pipeline_.nodes.push_back(node);
  }

  const Registry& registry_;
  CommandLineSettings command_line_;
  Pipeline& pipeline_;
  StoredStages stored_stages_;
  Record includes_;
  size_t entry_count_ = 0;
};

}  // namespace

Slot resolve_pipeline(const Registry& registry, const std::vector<std::string>& settings, Pipeline& pipeline) {
  try {
    return Resolver(registry, settings, pipeline).run();
  } catch (const RetrainingRequired& required) {
    const auto history = pipeline.history.items();
    std::string command =
        std::format("midad train {} DATA -o MODEL", history.empty() ? "PIPELINE" : history.front()["pipeline"].text());
    for (const std::string& setting : settings) command += " --set " + setting;
    throw Error(std::format("{}: {} is fixed by the model's training, and cannot change. Train a new model:\n  {}",
                            pipeline.name, required.change, command));
  }
}

}  // namespace midad
