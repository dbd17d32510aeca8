#include "host/stage.hpp"

#include <midad/extensions.h>

#include <cstring>
#include <sstream>

#include "host/parameters.hpp"

namespace midad {

PortType PortType::parse(std::string_view text) {
  int depth = 0;
  for (; text.starts_with("list<") && text.ends_with('>'); ++depth) text = text.substr(5, text.size() - 6);
  return {std::string(text), depth};
}

std::string PortType::to_string() const {
  return depth == 0 ? base : "list<" + PortType{base, depth - 1}.to_string() + ">";
}

StageType::StageType(const midad_stage& stage, std::filesystem::path library_path) : library(std::move(library_path)) {
  std::memcpy(&table, &stage, std::min<size_t>(stage.size, sizeof table));
  if (!table.name || !table.summary || !table.inputs || !table.output || !table.call) {
    throw Error("a stage lacks its name, summary, ports or call function");
  }
  name = table.name;
  if (table.fit && !(table.save && table.load)) throw Error("stage \"" + name + "\" has fit, but lacks save or load");
  std::istringstream ports(table.inputs);
  for (std::string port; ports >> port;) inputs.push_back(PortType::parse(port));
  if (inputs.empty()) throw Error("stage \"" + name + "\" has no input");
  output = PortType::parse(table.output);
  if (const auto migration = find_extension<midad_migration>(MIDAD_MIGRATION_EXTENSION))
    version = std::max(migration->version, 1U);
  if (table.get_parameters) {
    parameters = Value::adopt(table.get_parameters(table.user_data)).checked();
  } else if (table.parameters) {
    parameters = Value::adopt(table.parameters()).checked();
  }
}

Stage::Stage(const StageType& type, const Value& settings) : type_(type), table_(type.table) {
  const Value checked_settings = check_parameters(type.parameters, settings);
  if (table_.create_instance) {
    Value::adopt(table_.create_instance(table_.user_data, checked_settings.raw(), &self_)).checked();
  } else if (table_.create) {
    Value::adopt(table_.create(checked_settings.raw(), &self_)).checked();
  }
}

Stage::~Stage() {
  if (table_.destroy) table_.destroy(self_);
}

Value Stage::call(std::span<const Value> inputs, uint64_t seed) const {
  return Value::adopt(table_.call(self_, Value::raw_array(inputs), inputs.size(), seed));
}

void Stage::fit(const midad_training& training) { Value::adopt(table_.fit(self_, &training)).checked(); }

Value Stage::save() const { return Value::adopt(table_.save(self_)).checked(); }

void Stage::load(const Value& state) { Value::adopt(table_.load(self_, state.raw())).checked(); }

Value Stage::request(const char* name, const Value& argument) {
  return table_.request ? Value::adopt(table_.request(self_, name, argument.raw())).checked() : Value();
}

}  // namespace midad
