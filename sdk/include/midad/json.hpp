// Optional: conversions between values and nlohmann/json.
#pragma once

#include <functional>
#include <midad/value.hpp>
#include <nlohmann/json.hpp>

namespace midad {

using Json = nlohmann::ordered_json;

/// Tensors are converted by `convert_tensor`, with their path in the tree ("stages.2.weights").
inline Json to_json(const Value& value, const std::function<Json(const Value&, const std::string&)>& convert_tensor,
                    const std::string& path = {}) {
  const std::string prefix = path.empty() ? path : path + ".";
  switch (value.kind()) {
    case MIDAD_FLAG:
      return value.flag();
    case MIDAD_NUMBER: {
      const double number = value.number();
      return std::abs(number) < 0x1p53 && number == std::floor(number) ? Json(static_cast<int64_t>(number))
                                                                       : Json(number);
    }
    case MIDAD_TEXT:
    case MIDAD_ERROR:
      return value.text();
    case MIDAD_BYTES:
      throw Error(path + " holds bytes, which JSON cannot represent");
    case MIDAD_TENSOR:
      return convert_tensor(value, path);
    case MIDAD_LIST: {
      Json list = Json::array();
      for (const Value& item : value.items())
        list.push_back(to_json(item, convert_tensor, prefix + std::to_string(list.size())));
      return list;
    }
    case MIDAD_RECORD: {
      Json record = Json::object();
      for (size_t i = 0; i < value.size(); ++i) {
        const std::string name(value.name(i));
        record[name] = to_json(value.items()[i], convert_tensor, prefix + name);
      }
      return record;
    }
    default:
      return nullptr;
  }
}

/// `convert_object` may override the conversion of an object by returning a value for it.
inline Value from_json(const Json& json, const std::function<Value(const Json&)>& convert_object = {}) {
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get_ref<const std::string&>();
  if (json.is_array()) {
    std::vector<Value> items;
    items.reserve(json.size());
    for (const Json& item : json) items.push_back(from_json(item, convert_object));
    return items;
  }
  if (!json.is_object()) return {};
  if (Value converted = convert_object ? convert_object(json) : Value()) return converted;
  Record record;
  for (auto field = json.begin(); field != json.end(); ++field)
    record.set(field.key(), from_json(field.value(), convert_object));
  return record;
}

/// Bytes that are not UTF-8, as file names may hold, become U+FFFD.
inline std::string dump(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace midad
