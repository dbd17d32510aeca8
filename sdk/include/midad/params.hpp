// Declares a stage's parameters. The host derives checks, help and the JSON Schema from the declarations.
#pragma once

#include <deque>
#include <functional>
#include <midad/value.hpp>

namespace midad {

/// As a parameter: a file that the host reads, and that a model keeps a copy of. False if none is given.
struct File {
  std::string name;  ///< For messages.
  Value bytes;

  File() = default;
  explicit File(const Value& value) {
    if (value.kind() != MIDAD_RECORD) return;
    name = value["name"].text();
    bytes = value["bytes"];
  }
  explicit operator bool() const { return static_cast<bool>(bytes); }
  std::string_view content() const {
    return {reinterpret_cast<const char*>(bytes.elements<uint8_t>().data()), bytes.size()};
  }
};

class Param {
 public:
  Param& range(double minimum, double maximum) {
    declaration_.set("minimum", minimum).set("maximum", maximum);
    return *this;
  }
  /// The parameter may be changed on a trained model.
  Param& tunable() {
    declaration_.set("tunable", true);
    return *this;
  }
  /// The parameter belongs to one training, so fine-tuning does not inherit it.
  Param& per_training() {
    declaration_.set("per_training", true);
    return tunable();
  }
  /// The parameter is a path, relative to the pipeline file that gives it.
  Param& file() {
    declaration_.set("type", "file");
    return *this;
  }

 private:
  friend class Params;
  Record declaration_;
  std::function<void(const Value&)> assign_;
};

class Params {
 public:
  /// Binds a bool, integer, floating-point, string, vector or Value (any JSON array or object) field.
  /// The field's current value is the default.
  template <class T>
  Param& add(const char* name, T& field, const char* help) {
    if constexpr (detail::is_vector<T>) {
      return declare(name, help, "array", std::vector<Value>(field.begin(), field.end()), make_setter(field));
    } else {
      return declare(name, help, get_type_name(field), field, make_setter(field));
    }
  }

  Param& add(const char* name, File& field, const char* help) {
    Param& param = declare(name, help, "file", "", make_setter(field));
    param.declaration_.set("embedded", true);
    return param;
  }

  /// Binds an enum whose values count from 0 in the order of `choices`.
  template <class Enum>
    requires std::is_enum_v<Enum>
  Param& add(const char* name, Enum& field, const char* help, const std::vector<std::string>& choices) {
    const auto assign = [&field, choices](const Value& value) {
      field = static_cast<Enum>(std::find(choices.begin(), choices.end(), value.text()) - choices.begin());
    };
    Param& param = declare(name, help, "string", choices.at(static_cast<size_t>(field)), assign);
    param.declaration_.set("choices", choices);
    return param;
  }

  Value declarations() const {
    std::vector<Value> records;
    records.reserve(params_.size());
    for (const Param& param : params_) records.push_back(param.declaration_);
    return records;
  }

  /// Checks a record of settings, and writes them to the bound fields.
  void assign(const Value& given) const {
    const Value settings = Value::adopt(detail::host->check_parameters(declarations().raw(), given.raw())).checked();
    for (const Param& param : params_) param.assign_(settings[param.declaration_.get<std::string>("name")]);
  }

 private:
  template <class T>
  static const char* get_type_name(const T& field) {
    if constexpr (std::is_same_v<T, Value>) return field.kind() == MIDAD_RECORD ? "object" : "array";
    if (std::is_same_v<T, bool>) return "boolean";
    if (std::is_integral_v<T>) return "integer";
    return std::is_floating_point_v<T> ? "number" : "string";
  }
  template <class T>
  static std::function<void(const Value&)> make_setter(T& field) {
    return [&field](const Value& value) { field = value.as<T>(); };
  }
  Param& declare(const char* name, const char* help, const char* type, const Value& default_value,
                 std::function<void(const Value&)> assign) {
    Param& param = params_.emplace_back();
    param.declaration_.set("name", name).set("help", help).set("type", type).set("default", default_value);
    param.assign_ = std::move(assign);
    return param;
  }

  std::deque<Param> params_;
};

}  // namespace midad
