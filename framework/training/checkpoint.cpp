#include "training/checkpoint.hpp"

#include <format>
#include <midad/services.hpp>

#include "pipeline/migration.hpp"
#include "pipeline/model.hpp"
#include "storage/json_text.hpp"

namespace fs = std::filesystem;

namespace midad {

fs::path get_checkpoint_path(const fs::path& model_path) { return model_path.string() + ".checkpoint"; }

bool has_same_stages(const Pipeline& pipeline, const Value& model) {
  const Value& stages = model["stages"];
  return stages.size() == pipeline.nodes.size() && std::ranges::all_of(pipeline.nodes, [&](const Node& node) {
           const Value &stored = stages[node.id], &settings = stored["with"];
           for (size_t i = 0; i < settings.size(); ++i) {
             if (format_json(settings.items()[i]) != format_json(node.settings[settings.name(i)])) return false;
           }
           return stored && stored["use"].text() == node.type->name;
         });
}

void restore_shipped_pipeline(const Registry& registry, Pipeline& pipeline, const std::vector<std::string>& settings,
                              const fs::path& model_path) {
  const fs::path path = get_checkpoint_path(model_path);
  if (fs::is_regular_file(pipeline.name) || !fs::exists(path)) return;
  // After a failure here, the trainer refuses the checkpoint and gives the cause.
  catching([&] {
    const Value model = migrate_stages(registry, read_model(path));
    const Value& name = model["checkpoint"]["pipeline"];  // Absent up to release 0.2.0.
    if ((name && name.text() != pipeline.name) || has_same_stages(pipeline, model)) return;
    Pipeline stored = load_pipeline(registry, path.string(), settings);
    if (!has_same_stages(stored, model)) return;
    log(std::format("{} differs from the pipeline in {}, so the training continues with the latter.", pipeline.name,
                    path.string()));
    stored.name = pipeline.name;
    pipeline = std::move(stored);
  });
}

}  // namespace midad
