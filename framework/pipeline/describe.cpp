#include "pipeline/describe.hpp"

#include <format>

#include "host/parameters.hpp"
#include "host/spelling.hpp"
#include "storage/json_text.hpp"

namespace midad {
namespace {

std::string format_signature(const StageType& type) {
  if (type.has(MIDAD_READER)) return "reader";
  if (!type.is_pipeline_stage()) return "writer";
  std::vector<std::string> inputs;
  inputs.reserve(type.inputs.size());
  for (const PortType& port : type.inputs) inputs.push_back(port.to_string());
  return std::format("{}{} -> {}", join_strings(inputs, ", "), type.has(MIDAD_VARIADIC) ? "..." : "",
                     type.output.to_string());
}

Value make_parameter_schema(const Value& declaration) {
  Record literal;
  literal.set("type", declaration["type"].text() == "file" ? Value("string") : declaration["type"]);
  for (const char* bound : {"minimum", "maximum"}) {
    if (declaration[bound]) literal.set(bound, declaration[bound]);
  }
  if (declaration["choices"]) literal.set("enum", declaration["choices"]);
  const std::vector<Value> forms{literal, Record().set("$ref", "#/$defs/variable")};
  return Record().set("description", declaration["help"]).set("default", declaration["default"]).set("anyOf", forms);
}

Value make_stage_schema(const StageType& type) {
  Record parameters;
  for (const Value& declaration : type.parameters.items())
    parameters.set(declaration["name"].text(), make_parameter_schema(declaration));
  const auto constrain_property = [](const char* key, const Value& schema) {
    return Record().set("properties", Record().set(key, schema));
  };
  return Record()
      .set("if", constrain_property("use", Record().set("const", type.name)))
      .set("then",
           constrain_property("with", Record().set("properties", parameters).set("additionalProperties", false)));
}

/// DOT quotes strings as JSON does.
std::string quote_dot_string(const std::string& text) { return format_json(text); }

}  // namespace

std::string list_stages(const Registry& registry) {
  std::string text;
  for (const auto& [name, type] : registry.get_stages())
    text += std::format("{:<20}{:<25} {}\n", name + " ", format_signature(type), type.table.summary);
  text += "\nShipped pipelines:";
  for (const auto& [name, file] : registry.get_pipelines()) text += " " + name;
  text += "\nStyles of `midad synth`:";
  for (const auto& [name, file] : registry.get_styles()) text += " " + name;
  text += "\n";
  for (const std::string& error : registry.get_load_errors()) text += "A plugin did not load: " + error + "\n";
  return text;
}

std::string describe_stage(const StageType& type) {
  const char* role = type.is_trainable() ? ", trainable" : type.has(MIDAD_AUGMENTS) ? ", in training only" : "";
  std::string text = std::format("## {}\n\n`{}`{}. {}\n", type.name, format_signature(type), role, type.table.summary);
  if (type.parameters.size() > 0) text += "\n";
  for (const Value& declaration : type.parameters.items()) {
    text += std::format("- `{}` ({}; default `{}`{}): {}\n", declaration["name"].text(),
                        describe_allowed_values(declaration), format_json(declaration["default"]),
                        declaration["tunable"].flag() ? "; tunable" : "", declaration["help"].text());
  }
  return text;
}

std::string describe_all_stages(const Registry& registry) {
  std::string text =
      "# Stages\n\nThe output of `midad stages --all`. A tunable parameter may be changed on a trained model.\n";
  for (const auto& [name, type] : registry.get_stages()) text += "\n" + describe_stage(type);
  return text;
}

std::string describe_pipeline(const Pipeline& pipeline) {
  std::string text;
  for (const Node& node : pipeline.nodes) {
    const char* status = node.is_untrained()              ? "untrained"
                         : node.state                     ? "trained"
                         : node.type->has(MIDAD_AUGMENTS) ? "in training only"
                                                          : "";
    const std::string line =
        std::format("{:<31} {:<19} {:<10} {}", node.id, node.type->name, node.output.to_string(), status);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  const bool is_trained = std::ranges::none_of(pipeline.nodes, &Node::is_untrained);
  return text + std::format("{} is valid, and ready to {}.\n", pipeline.name, is_trained ? "run" : "train");
}

Value make_pipeline_schema(const Registry& registry) {
  std::vector<std::string> names;
  std::vector<Value> rules;
  for (const auto& [name, type] : registry.get_stages()) {
    if (!type.is_pipeline_stage()) continue;
    names.push_back(name);
    rules.push_back(make_stage_schema(type));
  }
  for (const auto& [name, file] : registry.get_pipelines()) names.push_back(name);
  return parse_json(std::format(R"({{
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "title": "Midad pipeline", "type": "object", "additionalProperties": false,
    "oneOf": [{{"required": ["stages"]}}, {{"required": ["extends"]}}],
    "properties": {{
      "$schema": {{"type": "string"}}, "version": {{"const": 1}}, "summary": {{"type": "string"}},
      "input": {{"enum": ["line", "page"]}}, "vars": {{"type": "object"}}, "extends": {{"type": "string"}},
      "stages": {{"type": "array", "items": {{"anyOf": [{{"$ref": "#/$defs/use"}}, {{"$ref": "#/$defs/stage"}}]}}}}}},
    "$defs": {{
      "variable": {{"type": "string", "pattern": "^\\$"}},
      "use": {{"anyOf": [{{"enum": {}}}, {{"$ref": "#/$defs/variable"}}, {{"type": "string", "pattern": "[./]"}}]}},
      "stage": {{
        "type": "object", "required": ["use"], "additionalProperties": false,
        "properties": {{
          "id": {{"type": "string"}}, "use": {{"$ref": "#/$defs/use"}}, "with": {{"type": "object"}},
          "in": {{"type": ["string", "array"], "items": {{"type": "string"}}}}, "frozen": {{"type": "boolean"}}}},
        "allOf": {}}}}}}})",
                                format_json(names), format_json(rules)));
}

std::string format_graphviz(const Pipeline& pipeline) {
  std::string text =
      std::format("digraph {} {{\n  node [shape=box, style=rounded];\n  n0 [label=\"scan\", shape=ellipse];\n",
                  quote_dot_string(pipeline.name));
  for (size_t i = 0; i < pipeline.nodes.size(); ++i) {
    const Node& node = pipeline.nodes[i];
    const std::string label = node.id == node.type->name ? node.id : node.id + "\n" + node.type->name;
    const char* style = node.type->is_trainable()        ? ", style=\"rounded,bold\""
                        : node.type->has(MIDAD_AUGMENTS) ? ", style=\"rounded,dashed\""
                                                         : "";
    text += std::format("  n{} [label={}{}];\n", i + 1, quote_dot_string(label), style);
    for (const Slot slot : node.inputs) {
      text += std::format("  n{} -> n{} [label={}];\n", slot, i + 1,
                          quote_dot_string(slot == 0 ? "image" : pipeline.nodes[slot - 1].output.to_string()));
    }
  }
  return text + "}\n";
}

}  // namespace midad
