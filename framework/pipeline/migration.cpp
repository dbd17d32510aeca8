#include "pipeline/migration.hpp"

#include <format>

#include "host/extensions.hpp"

namespace midad {

uint32_t get_stored_version(const Value& model, const StageType& type) {
  const Value& entry = model["stage_versions"][type.name];
  const uint32_t version = entry ? std::max(entry.as<uint32_t>(), 1U) : 1;
  if (version > type.version) {
    throw Error(std::format("the model has version {} of the stage \"{}\", but {} has version {}: update that plugin",
                            version, type.name, type.library.string(), type.version));
  }
  return version;
}

Value migrate_stages(const Registry& registry, const Value& model) {
  const Value& stages = model["stages"];
  Record migrated_stages(stages);
  for (size_t i = 0; i < stages.size(); ++i) {
    const Value& stored = stages.items()[i];
    const StageType* type = registry.find_stage(stored["use"].text());
    if (!type) continue;  // The resolver reports it, unless --set replaces it.
    const uint32_t version = get_stored_version(model, *type);
    if (version == type->version) continue;
    migrated_stages.set(stages.name(i), Record(stored)
                                            .set("with", migrate_parameters(*type, version, stored["with"]))
                                            .set("state", migrate_state(*type, version, stored["state"])));
  }
  return Record(model).set("stages", migrated_stages);
}

}  // namespace midad
