// All that a C++ plugin needs. docs/plugins.md describes what a stage may declare.
#pragma once

#include <memory>
#include <midad/params.hpp>
#include <midad/ports.hpp>
#include <midad/training.hpp>

namespace midad::detail {

/// Presents the C++ class `S` as a midad_stage. Hidden, so that two plugins may each have a class of one name.
template <class S>
class __attribute__((visibility("hidden"))) Adapter {
 public:
  static const midad_stage* get_table() {
    static const std::string inputs = Ports::inputs(), output = Ports::output();
    static const midad_stage table = [] {
      midad_stage entry{};
      entry.size = sizeof entry;
      entry.flags = get_flags();
      entry.name = S::name;
      entry.summary = S::summary;
      entry.inputs = inputs.c_str();
      entry.output = output.c_str();
      entry.parameters = get_parameters;
      entry.create = create;
      entry.destroy = [](void* self) { delete static_cast<S*>(self); };
      entry.call = call;
      if constexpr (requires { &S::fit; }) {
        entry.fit = fit;
        entry.save = save;
        entry.load = load;
      }
      if constexpr (requires { &S::request; }) entry.request = request;
      if constexpr (requires { typename S::Extensions; }) entry.get_extension = S::Extensions::template find<S>;
      return entry;
    }();
    return &table;
  }

 private:
  using Ports = Signature<decltype(&S::operator())>;
  using SampleSet = Samples<typename Ports::FirstInput>;
  static constexpr bool is_iterative =
      requires(S& s, const SampleSet& set, const Training& run) { s.fit(set, set, run); };
  static constexpr bool uses_validation = requires(S& s, const SampleSet& set) { s.fit(set, set); };

  static constexpr uint32_t get_flags() {
    uint32_t flags = Ports::flags;
    if constexpr (requires { S::flags; }) flags |= S::flags;
    if (is_iterative) flags |= MIDAD_ITERATES;
    if (is_iterative || uses_validation) flags |= MIDAD_USES_VALIDATION;
    return flags;
  }

  static Params bind_parameters([[maybe_unused]] S& stage) {
    Params params;
    if constexpr (requires { stage.declare(params); }) stage.declare(params);
    return params;
  }

  static const midad_value* get_parameters() {
    return catching([] {
             S stage{};
             return bind_parameters(stage).declarations();
           })
        .detach();
  }

  static const midad_value* create(const midad_value* settings, void** self) {
    return catching([&] {
             auto stage = std::make_unique<S>();
             bind_parameters(*stage).assign(Value::share(settings));
             if constexpr (requires { stage->prepare(); }) stage->prepare();
             *self = stage.release();
           })
        .detach();
  }

  static const midad_value* call(void* self, const midad_value* const* inputs, size_t count, uint64_t seed) {
    const std::span values(reinterpret_cast<const Value*>(inputs), count);
    return catching([&] { return Ports::call(*static_cast<const S*>(self), values, seed); }).detach();
  }

  static const midad_value* fit(void* self, const midad_training* run) {
    return catching([&] {
             S& stage = *static_cast<S*>(self);
             const SampleSet training(*run, MIDAD_TRAINING_SET), validation(*run, MIDAD_VALIDATION_SET);
             if constexpr (is_iterative) {
               stage.fit(training, validation, Training(*run));
             } else if constexpr (uses_validation) {
               stage.fit(training, validation);
             } else {
               stage.fit(training);
             }
           })
        .detach();
  }

  static const midad_value* save(void* self) {
    return catching([&] {
             State state;
             static_cast<const S*>(self)->save(state);
             return Value(state);
           })
        .detach();
  }

  static const midad_value* load(void* self, const midad_value* state) {
    return catching([&] { static_cast<S*>(self)->load(State(Value::share(state))); }).detach();
  }

  static const midad_value* request(void* self, const char* name, const midad_value* argument) {
    return catching([&] { return static_cast<S*>(self)->request(name, Value::share(argument)); }).detach();
  }
};

using StageFactory = const midad_stage* (*)();

/// The stages of this library, registered by its source files during static initialisation.
[[gnu::visibility("hidden")]] inline std::vector<StageFactory>& get_stage_factories() {
  static std::vector<StageFactory> factories;
  return factories;
}

template <class... Stages>
bool register_stages() {
  (get_stage_factories().push_back(&Adapter<Stages>::get_table), ...);
  return true;
}

}  // namespace midad::detail

extern "C" [[gnu::used]] inline const midad_plugin* midad_plugin_entry(const midad_host* host) {
  static std::vector<const midad_stage*> stages;
  static midad_plugin plugin{sizeof plugin, MIDAD_ABI_VERSION, 0, nullptr};
  if (host->size < sizeof *host) return nullptr;
  midad::detail::host = host;
  stages.clear();
  for (const auto factory : midad::detail::get_stage_factories()) stages.push_back(factory());
  plugin.count = stages.size();
  plugin.stages = stages.data();
  return &plugin;
}

/// Adds the named stage classes to the plugin. Use it at most once in each source file.
#define MIDAD_PLUGIN(...) \
  [[maybe_unused]] static const bool midad_stages_registered = ::midad::detail::register_stages<__VA_ARGS__>();
