// Session::export_model. The stages' midad_exporter extensions implement the formats and conversions.
#include <format>
#include <midad/random.hpp>

#include "pipeline/model.hpp"
#include "runtime/results.hpp"
#include "session/session.hpp"

namespace midad {
namespace {

constexpr size_t max_calibration_samples = 256;

/// An export is deterministic, so a file with other content is not the result of this command.
void write_export(const ExportOptions& options, std::string_view bytes) {
  const std::filesystem::path& path = options.output_path;
  const size_t size = std::filesystem::is_regular_file(path) ? std::filesystem::file_size(path) : 0;
  if (size > 0 && !options.allows_overwrite && (size != bytes.size() || read_file(path, size) != bytes))
    throw Error(options.output_path.string() + " exists with other content; name another file, or add --overwrite");
  write_file(path, bytes);
}

void export_network(const Registry& registry, const Pipeline& pipeline, const ExportOptions& options) {
  refuse_to_replace_data(registry, options.output_path);
  if (std::filesystem::is_regular_file(options.output_path) && is_model(options.output_path))
    throw Error(options.output_path.string() + " is a Midad model, and is not overwritten");
  std::vector<Value> files;
  for (const Node& node : pipeline.nodes) {
    if (Value file = export_model(*node.stage, options.format)) files.push_back(std::move(file));
  }
  if (files.size() != 1) {
    throw Error(std::format("{} of the stages of {} can be exported as \"{}\", and exactly one must", files.size(),
                            pipeline.name, options.format));
  }
  write_export(options, files[0].get_bytes());
}

/// A reservoir sample of the inputs, with the values of the trained stages' first ports.
std::vector<Item> sample_calibration_items(const Registry& registry, const Pipeline& pipeline,
                                           const ExportOptions& options, size_t& failure_count) {
  std::vector<Slot> input_slots;
  for (const Node& node : pipeline.nodes) {
    if (node.state) input_slots.push_back(node.inputs[0]);
  }
  const FlowPlan plan = FlowPlan::make_partial(pipeline, input_slots);
  std::vector<Item> samples;
  Random random(1);
  size_t item_count = 0;
  Inputs inputs(registry, make_path_inputs(options.calibration_inputs),
                {.needs_whole_pages = pipeline.is_page_pipeline});
  run_flow_graph({pipeline}, plan, inputs, [&](const PageResult& page) {
    failure_count += log_failures(page);
    for (const Item& item : page.items) {
      if (std::ranges::any_of(input_slots, [&](Slot slot) { return !item.slots[slot] || item.slots[slot].is_error(); }))
        continue;
      if (++item_count <= max_calibration_samples) {
        samples.push_back({item.slots});
      } else if (const size_t index = random.below(item_count); index < max_calibration_samples) {
        samples[index] = {item.slots};
      }
    }
  });

  return samples;
}

size_t convert_model(const Registry& registry, Pipeline& pipeline, const ExportOptions& options) {
  check_model_destination(options.output_path);
  size_t failure_count = 0, converted_count = 0;
  const std::vector<Item> items = sample_calibration_items(registry, pipeline, options, failure_count);
  for (Node& node : pipeline.nodes) {
    if (!node.state || node.get_map_depth() > 0) continue;
    std::vector<Value> samples(items.size());
    std::ranges::transform(items, samples.begin(),
                           [&](const Item& item) { return Executor{pipeline}.get_input(node, 0, item); });
    if (!convert_stage(*node.stage, options.precision, options.prune_fraction, samples)) continue;
    node.state = node.stage->save();
    ++converted_count;
  }
  if (converted_count == 0)
    throw Error(
        std::format("no stage of {} {}", pipeline.name,
                    options.prune_fraction > 0 ? "can be pruned" : "has the precision \"" + options.precision + "\""));
  write_export(options, serialize_model(pipeline));
  return failure_count;
}

}  // namespace

size_t Session::export_model(RunContext& context, const ExportOptions& options) {
  pipeline_.require_trained();
  require_existing_paths(options.calibration_inputs);
  std::vector<std::filesystem::path> input_files = pipeline_.files;
  input_files.append_range(options.calibration_inputs);
  refuse_to_replace_inputs(options.output_path, input_files);
  size_t failure_count = 0;
  context.execute([&] {
    if (!options.format.empty()) return export_network(registry_, pipeline_, options);
    failure_count = convert_model(registry_, pipeline_, options);
  });
  return failure_count;
}

}  // namespace midad
