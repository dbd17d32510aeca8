#include "plugin_tools/contract.hpp"

#include <format>
#include <midad/document.hpp>
#include <set>

#include "host/errors.hpp"
#include "host/parameters.hpp"
#include "plugin_tools/examples.hpp"
#include "plugin_tools/io_contract.hpp"
#include "storage/hash.hpp"
#include "storage/safetensors.hpp"

namespace midad {
namespace {

constexpr size_t example_count = 24;

void check_declarations(const StageType& type) {
  if (type.name.empty() || type.name.find_first_of(" /=$") != std::string::npos)
    throw Error("its name is empty, or holds a space, /, = or $");
  if (*type.table.summary == 0) throw Error("its summary is empty");
  if (type.has(MIDAD_AUGMENTS) && type.inputs[0].to_string() != type.output.to_string())
    throw Error("an augmenter must return the type that it takes");
  std::set<std::string_view> names;
  for (const Value& declaration : type.parameters.items()) {
    const std::string_view name = declaration["name"].text();
    if (!names.insert(name).second) throw Error(std::format("the parameter \"{}\" is declared twice", name));
    if (declaration["help"].size() == 0) throw Error(std::format("the parameter \"{}\" has no help", name));
    call_with_location("the default",
                       [&] { check_parameters(type.parameters, Record().set(name, declaration["default"])); });
  }
}

class StageTest {
 public:
  StageTest(const StageType& type, const Fixture& fixture) : type_(type), settings_(fixture.settings) {
    for (size_t i = 0; i < example_count; ++i) {
      auto& ports = examples_.emplace_back();
      for (const PortType& port : type.inputs) {
        const bool uses_fixture = !fixture.images.empty() && port.to_string() == Image::type;
        ports.push_back(uses_fixture ? fixture.images[i % fixture.images.size()]
                                     : make_example(port, i % example_class_count, Random(i)));
      }
    }
  }

  std::string run_checks() {
    if (std::ranges::count(examples_[0], MIDAD_NOTHING, &Value::kind) > 0)
      return "declarations only, since it takes a custom type";
    Stage stage(type_, settings_);
    const uint64_t input_hash = hash_value(examples_);
    if (const Value error = type_.is_trainable() ? catching([&] { fit_examples(stage); }) : Value())
      return std::format("declarations only, since it cannot be fitted to synthetic samples: {}", error.text());
    const std::vector<Value> results = call_examples(stage);
    if (std::ranges::all_of(results, &Value::is_error))
      throw Error(std::format("it fails on every example: {}", results[0].text()));
    for (const Value& result : results) {
      if (!result.is_error())
        call_with_location("its output is not " + type_.output.to_string(),
                           [&] { require_type(result, type_.output); });
    }
    const uint64_t expected = hash_value(results);
    if (hash_value(examples_) != input_hash) throw Error("it writes to its input");
    if (hash_value(call_examples(stage)) != expected)
      throw Error("the same input gives another result the second time");
    check_concurrent_calls([&](size_t index) { return call_example(stage, index); }, results);
    if (!type_.is_trainable()) return "declarations, types, determinism and threads";

    Stage refitted(type_, settings_), loaded(type_, settings_);
    fit_examples(refitted);
    if (hash_value(refitted.save()) != hash_value(stage.save()))
      throw Error("the same samples and seed give another state the second time");
    call_with_location("loading what it saved", [&] {
      loaded.load(from_safetensors(to_safetensors(Record().set("state", stage.save())))["state"]);
    });
    if (hash_value(call_examples(loaded)) != expected)
      throw Error("it gives other results once it has been saved and loaded");
    return "declarations, types, determinism, threads, and saving and loading";
  }

 private:
  Value call_example(const Stage& stage, size_t example) const {
    std::vector<Value> ports = examples_[example];
    if (!type_.has(MIDAD_BATCH)) return stage.call(ports, example + 1);
    for (Value& port : ports) port = Value::list({&port, 1});
    const Value batch = stage.call(ports, example + 1);
    return batch.is_error() ? batch
           : batch.kind() == MIDAD_LIST && batch.size() == 1
               ? batch.items()[0]
               : Value::error("it did not return one result for each item");
  }

  std::vector<Value> call_examples(const Stage& stage) const {
    std::vector<Value> results(example_count);
    for (size_t i = 0; i < example_count; ++i) results[i] = call_example(stage, i);
    return results;
  }

  void fit_examples(Stage& stage) {
    midad_training training{};
    training.size = sizeof training;
    training.context = this;
    training.seed = 1;
    training.counts[MIDAD_TRAINING_SET] = example_count;
    training.counts[MIDAD_VALIDATION_SET] = 2 * example_class_count;
    training.inputs = [](void* self, int, size_t index, uint32_t) {
      return catching([&] { return Value(static_cast<StageTest*>(self)->examples_.at(index)); }).detach();
    };
    training.truth = [](void*, int, size_t index) {
      const size_t class_index = index % example_class_count;
      const Value text = make_example({"text"}, class_index, Random(0));
      InputLine line;  // For stages that learn from whole pages.
      line.geometry = make_example({Line::type}, class_index, Random(index));
      line.baseline = Line(line.geometry).baseline;
      line.text = text.text();
      return Value(Record().set("name", "example").set("text", text).set("lines", std::vector{line})).detach();
    };
    training.checkpoint = [](void*, const midad_value*) -> const midad_value* { return nullptr; };
    training.measure = [](void*, const midad_value*) {};
    stage.fit(training);
  }

  const StageType& type_;
  Value settings_;
  std::vector<std::vector<Value>> examples_;
};

}  // namespace

std::string check_contract(const StageType& type, const Fixture& fixture) {
  check_declarations(type);
  if (const Value error = catching([&] { const Stage stage(type, fixture.settings); }))
    return std::format("declarations only, since it needs --set: {}", error.text());
  if (type.has(MIDAD_READER)) return check_reader(type, fixture);
  if (type.has(MIDAD_WRITER)) return check_writer(type, fixture);
  if (type.has(MIDAD_REPORTER)) return check_reporter(type, fixture);
  return StageTest(type, fixture).run_checks();
}

}  // namespace midad
