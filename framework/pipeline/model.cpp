#include "pipeline/model.hpp"

#include <format>
#include <fstream>

#include "storage/files.hpp"
#include "storage/safetensors.hpp"

namespace midad {
namespace {
constexpr int format_version = 1;
constexpr size_t max_model_bytes = size_t{2} << 30;

/// Up to release 0.2.0, history records named the training data and the teacher.
std::vector<Value> remove_paths(const Value& history) {
  std::vector<Value> records;
  for (const Value& original : history.items()) {
    Record record;
    for (size_t i = 0; i < original.size(); ++i) {
      const std::string_view name = original.name(i);
      if (name != "data") record.set(name, name == "teacher" ? Value(true) : original.items()[i]);
    }
    records.push_back(record);
  }
  return records;
}

}  // namespace

std::string serialize_model(const Pipeline& pipeline, const Value& checkpoint) {
  std::vector<Slot> trained_slots;
  for (size_t i = 0; i < pipeline.nodes.size(); ++i) {
    // The stages before a language model or a calibration, such as decoders, stay replaceable.
    const Node& node = pipeline.nodes[i];
    if (node.state && node.needs_training_images()) trained_slots.push_back(i + 1);
  }
  const std::vector<bool> affects_training = pipeline.find_required_slots(trained_slots);

  Record stages;
  for (size_t i = 0; i < pipeline.nodes.size(); ++i) {
    const Node& node = pipeline.nodes[i];
    std::vector<std::string> inputs;
    inputs.reserve(node.inputs.size());
    for (const Slot slot : node.inputs) inputs.push_back(pipeline.get_source_id(slot));
    Record stage;
    stage.set("use", node.type->name).set("with", node.settings).set("in", inputs);
    stage.set("locked", affects_training[i + 1] && !node.type->has(MIDAD_AUGMENTS));
    if (node.state) stage.set("state", node.state);
    stages.set(node.id, stage);
  }
  Record model;
  model.set("midad_format", format_version).set("pipeline", pipeline.document).set("includes", pipeline.includes);
  model.set("stages", stages).set("history", remove_paths(pipeline.history));
  if (const Value versions = pipeline.stage_versions; versions.size() > 0) model.set("stage_versions", versions);
  if (checkpoint) model.set("checkpoint", checkpoint);
  return to_safetensors(model);
}

void save_model(const Pipeline& pipeline, const std::filesystem::path& path, const Value& checkpoint) {
  write_file(path, serialize_model(pipeline, checkpoint));
}

Value read_model(const std::filesystem::path& path) {
  Value model = from_safetensors(read_file(path, max_model_bytes));
  if (!model["midad_format"]) throw Error("a safetensors file, but not a Midad model");
  const int version = model["midad_format"].as<int>();
  if (version != format_version) {
    throw Error(
        std::format("the model has format {}, and this Midad reads format {}: update Midad", version, format_version));
  }
  return model;
}

bool is_model(const std::filesystem::path& path) {
  std::string header(16, ' ');
  std::ifstream(path, std::ios::binary).read(header.data(), static_cast<std::streamsize>(header.size()));
  return has_safetensors_header(header);
}

void check_model_destination(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  if (fs::is_directory(path) || !path.has_filename())
    throw Error(path.string() + " is a directory; name a file for the model");
  if (fs::is_regular_file(path) && fs::file_size(path) > 0 && !is_model(path))
    throw Error(path.string() + " is not a model, and is not overwritten");
  const OutputFile write_test(path);
}

}  // namespace midad
