#include "python/stages.hpp"

#include <deque>
#include <map>
#include <midad/training.hpp>

#include "python/values.hpp"

namespace py = pybind11;

namespace midad {
namespace {

struct PythonStageType {
  py::object definition;
  std::string name, summary, inputs, output;
  Value parameters;
  midad_stage table{};
};

/// Guarded by the GIL, and never destroyed: a table must stay valid for the life of the process.
struct PythonPlugin {
  std::deque<PythonStageType> types;
  std::map<std::string, const midad_stage*> tables_by_name;
};

PythonPlugin& get_plugin() {
  static auto& plugin = *new PythonPlugin;
  return plugin;
}

/// Calls `function` with the GIL, and returns its result as the ABI requires. An error has Python's traceback.
template <class Function>
const midad_value* call_python(const Function& function) {
  const py::gil_scoped_acquire locked;
  free_released_arrays();
  return catching([&]() -> Value {
           try {
             return function();
           } catch (const py::error_already_set& error) {
             const auto format_error = py::module_::import("midad.stages").attr("format_error");
             if (!error.matches(PyExc_KeyboardInterrupt))
               return convert_from_python(format_error(error.value(), error.trace() ? error.trace() : py::none()));
             PyErr_SetInterrupt();  // The run raises it when it polls for signals.
             return Value::error("interrupted", MIDAD_CANCELLED);
           }
         })
      .detach();
}

py::handle get_instance(void* self) { return static_cast<PyObject*>(self); }

/// A batch takes the GIL once for all of its items.
const midad_value* call_stage(void* self, const midad_value* const* inputs, size_t port_count, uint64_t) {
  return call_python([&] {
    const std::span ports(reinterpret_cast<const Value*>(inputs), port_count);
    const py::list results = get_instance(self).attr("call_batch")(convert_to_python(Value::list(ports)));
    std::vector<Value> outputs;
    outputs.reserve(results.size());
    for (const Value& first_input : ports[0].items()) {
      const py::handle result = PyList_GET_ITEM(results.ptr(), std::ssize(outputs));
      outputs.push_back(catching([&] { return convert_from_python(result, first_input); }));
    }
    return Value(outputs);
  });
}

/// The earlier stages compute the samples on all threads, without the GIL.
const midad_value* fit_stage(void* self, const midad_training* training) {
  const Samples<Value> samples(*training, MIDAD_TRAINING_SET);
  std::vector<Value> inputs(samples.size()), labels(samples.size());
  Value error = catching([&] {
    parallel_for(samples.size(), [&](size_t i) {
      inputs[i] = samples.input(i);
      labels[i] = samples.label(i);
    });
  });
  if (error) return error.detach();
  return call_python([&] {
    get_instance(self).attr("fit_samples")(convert_to_python(inputs), convert_to_python(labels));
    return Value();
  });
}

}  // namespace

void register_python_stage(const py::object& definition) {
  const auto get_text = [&](const char* name) { return definition.attr(name).cast<std::string>(); };
  PythonStageType& type =
      get_plugin().types.emplace_back(definition, get_text("name"), get_text("summary"), get_text("inputs"),
                                      get_text("output"), convert_from_python(definition.attr("parameters")));
  midad_stage& table = type.table;
  table.size = sizeof table;
  table.flags = MIDAD_BATCH;
  table.name = type.name.c_str();
  table.summary = type.summary.c_str();
  table.inputs = type.inputs.c_str();
  table.output = type.output.c_str();
  table.user_data = &type;
  table.get_parameters = [](void* user_data) {
    return Value(static_cast<PythonStageType*>(user_data)->parameters).detach();
  };
  table.create_instance = [](void* user_data, const midad_value* parameters, void** self) {
    return call_python([&] {
      const py::object create = static_cast<PythonStageType*>(user_data)->definition.attr("create_instance");
      *self = create(convert_to_python(Value::share(parameters))).release().ptr();
      return Value();
    });
  };
  table.destroy = [](void* self) {
    const py::gil_scoped_acquire locked;
    get_instance(self).dec_ref();
  };
  table.call = call_stage;
  if (definition.attr("is_trainable").cast<bool>()) {
    table.fit = fit_stage;
    table.save = [](void* self) {
      return call_python([&] { return convert_from_python(get_instance(self).attr("save_state")()); });
    };
    table.load = [](void* self, const midad_value* state) {
      return call_python([&] {
        get_instance(self).attr("load_state")(convert_to_python(Value::share(state)));
        return Value();
      });
    };
  }
  get_plugin().tables_by_name[type.name] = &table;
}

}  // namespace midad

/// Each Registry calls it again, and copies the tables before the thread's next call.
extern "C" const midad_plugin* midad_plugin_entry(const midad_host*) {
  thread_local std::vector<const midad_stage*> tables;
  thread_local midad_plugin plugin;
  const py::gil_scoped_acquire locked;
  tables.clear();
  for (const auto& [name, table] : midad::get_plugin().tables_by_name) tables.push_back(table);
  plugin = {sizeof plugin, MIDAD_ABI_VERSION, tables.size(), tables.data()};
  return &plugin;
}
