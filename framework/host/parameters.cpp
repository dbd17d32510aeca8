#include "host/parameters.hpp"

#include <format>

#include "host/spelling.hpp"
#include "storage/json_text.hpp"

namespace midad {
namespace {

bool has_type(const Value& value, std::string_view type) {
  switch (value.kind()) {
    case MIDAD_FLAG:
      return type == "boolean";
    case MIDAD_NUMBER:
      return type == "number" || (type == "integer" && value.number() == std::floor(value.number()));
    case MIDAD_TEXT:
      return type == "string" || type == "file";
    case MIDAD_LIST:
      return type == "array";
    case MIDAD_RECORD:
      return type == "object";
    default:
      return false;
  }
}

void check_value(const Value& declaration, const Value& value) {
  const std::string_view name = declaration["name"].text();
  const Value &minimum = declaration["minimum"], &maximum = declaration["maximum"];
  if (declaration["embedded"].flag() && value.kind() == MIDAD_RECORD && value["bytes"].kind() == MIDAD_TENSOR) return;
  if (!has_type(value, declaration["type"].text()) || (minimum && value.number() < minimum.number()) ||
      (maximum && value.number() > maximum.number())) {
    throw Error(
        std::format("\"{}\" must be {}, not {}", name, describe_allowed_values(declaration), format_json(value)));
  }
  const auto choices = declaration["choices"].as<std::vector<std::string>>();
  if (!choices.empty() && std::ranges::find(choices, value.text()) == choices.end()) {
    throw Error(format_unknown_name(name, value.text(), choices));
  }
}

}  // namespace

Value find_parameter(const Value& declarations, std::string_view name) {
  for (const Value& declaration : declarations.items()) {
    if (declaration["name"].text() == name) return declaration;
  }
  return {};
}

std::vector<std::string> list_parameter_names(const Value& declarations) {
  std::vector<std::string> names;
  for (const Value& declaration : declarations.items()) names.emplace_back(declaration["name"].text());
  return names;
}

std::string describe_allowed_values(const Value& declaration) {
  if (const Value& choices = declaration["choices"]) {
    return "one of " + join_strings(choices.as<std::vector<std::string>>(), ", ");
  }
  const std::string_view type = declaration["type"].text();
  if (type == "boolean") return "true or false";
  std::string description = std::format("{} {}", type.find_first_of("aeio") == 0 ? "an" : "a", type);
  if (const Value& minimum = declaration["minimum"]) description += std::format(" from {:.15g}", minimum.number());
  if (const Value& maximum = declaration["maximum"]) description += std::format(" to {:.15g}", maximum.number());
  return description;
}

Value check_parameters(const Value& declarations, const Value& settings) {
  Record result;
  for (const Value& declaration : declarations.items()) result.set(declaration["name"].text(), declaration["default"]);
  for (size_t i = 0; i < settings.size(); ++i) {
    const Value declaration = find_parameter(declarations, settings.name(i));
    if (!declaration)
      throw Error(format_unknown_name("parameter", settings.name(i), list_parameter_names(declarations)));
    check_value(declaration, settings.items()[i]);
    result.set(settings.name(i), settings.items()[i]);
  }
  return result;
}

}  // namespace midad
