// Implements <midad/extensions.h> with a stage's members. A stage lists its extensions:
// `using Extensions = midad::ExtensionList<midad::InspectorExtension>;`. <midad/io.hpp> has those for files.
#pragma once

#include <midad/extensions.h>

#include <midad/value.hpp>

namespace midad {

/// Hidden, as are the extensions, so that two plugins may each have a stage class of one name.
template <class... Extensions>
struct __attribute__((visibility("hidden"))) ExtensionList {
  template <class S>
  static const void* find(void*, const char* id) {
    const void* table = nullptr;
    ((table = std::string_view(id) == Extensions::id ? &Extensions::template table<S> : table), ...);
    return table;
  }
};

namespace detail {

/// Calls `function(stage)`, and returns its result or exception as the ABI requires.
template <class S, class Function>
const midad_value* call_member(void* self, const Function& function) {
  return catching([&] { return function(*static_cast<S*>(self)); }).detach();
}

}  // namespace detail

struct Conversion {
  std::string_view precision;  ///< Empty when pruning.
  double prune_fraction = 0;
  std::span<const Value> samples;  ///< Inputs of the stage's first port.
};

/// Optional members: `Value export_model(std::string_view format)` and `bool convert(const Conversion&)`.
struct __attribute__((visibility("hidden"))) ExporterExtension {
  static constexpr auto id = MIDAD_EXPORTER_EXTENSION;
  template <class S>
  static constexpr midad_exporter table = [] {
    midad_exporter exporter{sizeof exporter, nullptr, nullptr};
    if constexpr (requires { &S::export_model; }) {
      exporter.export_model = [](void* self, const char* format) {
        return detail::call_member<S>(self, [&](S& stage) { return stage.export_model(format); });
      };
    }
    if constexpr (requires { &S::convert; }) {
      exporter.convert = [](void* self, const midad_conversion* conversion) {
        return detail::call_member<S>(self, [&](S& stage) {
          const Value samples = Value::share(conversion->samples);
          const char* precision = conversion->precision ? conversion->precision : "";
          return stage.convert(Conversion{precision, conversion->prune_fraction, samples.items()});
        });
      };
    }
    return exporter;
  }();
};

/// Optional const members: `draw_output(const Value& output)`, `get_alphabet()` and `get_field_names()`.
struct __attribute__((visibility("hidden"))) InspectorExtension {
  static constexpr auto id = MIDAD_INSPECTOR_EXTENSION;
  template <class S>
  static constexpr midad_inspector table = [] {
    midad_inspector inspector{sizeof inspector, nullptr, nullptr, nullptr};
    if constexpr (requires { &S::draw_output; }) {
      inspector.draw_output = [](void* self, const midad_value* output) {
        return detail::call_member<S>(self, [&](const S& stage) { return stage.draw_output(Value::share(output)); });
      };
    }
    if constexpr (requires { &S::get_alphabet; }) {
      inspector.get_alphabet = [](void* self) {
        return detail::call_member<S>(self, [](const S& stage) { return stage.get_alphabet(); });
      };
    }
    if constexpr (requires { &S::get_field_names; }) {
      inspector.get_field_names = [](void* self) {
        return detail::call_member<S>(self, [](const S& stage) { return stage.get_field_names(); });
      };
    }
    return inspector;
  }();
};

/// Requires `void begin_adaptation()`.
struct __attribute__((visibility("hidden"))) AdaptationExtension {
  static constexpr auto id = MIDAD_ADAPTATION_EXTENSION;
  template <class S>
  static constexpr midad_adaptation table{
      sizeof(midad_adaptation),
      [](void* self) { return detail::call_member<S>(self, [](S& stage) { stage.begin_adaptation(); }); }};
};

/// Requires the constant `version`. Optional static members, each from `version` to `version + 1`:
/// `Value migrate_parameters(uint32_t version, const Value&)` and `Value migrate_state(uint32_t version, const
/// Value&)`.
struct __attribute__((visibility("hidden"))) MigrationExtension {
  static constexpr auto id = MIDAD_MIGRATION_EXTENSION;
  template <class S>
  static constexpr midad_migration table = [] {
    midad_migration migration{sizeof migration, S::version, nullptr, nullptr};
    if constexpr (requires { &S::migrate_parameters; }) {
      migration.migrate_parameters = [](void*, uint32_t version, const midad_value* parameters) {
        return catching([&] { return S::migrate_parameters(version, Value::share(parameters)); }).detach();
      };
    }
    if constexpr (requires { &S::migrate_state; }) {
      migration.migrate_state = [](void*, uint32_t version, const midad_value* state) {
        return catching([&] { return S::migrate_state(version, Value::share(state)); }).detach();
      };
    }
    return migration;
  }();
};

}  // namespace midad
