// Presents the stages of midad/stages.py as a plugin. The module is that plugin: it exports midad_plugin_entry.
#pragma once

#include <pybind11/pybind11.h>

namespace midad {

/// `definition` is a midad.stages.StageDefinition. It replaces one of the same name in registries that load later.
void register_python_stage(const pybind11::object& definition);

}  // namespace midad
