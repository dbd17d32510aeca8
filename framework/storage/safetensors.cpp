#include "storage/safetensors.hpp"

#include <array>
#include <bit>
#include <cstring>
#include <map>

#include "storage/json_text.hpp"
#include "storage/tensor_bytes.hpp"

namespace midad {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::array<std::string_view, 6> element_names{"U8", "I8", "I32", "F16", "F32", "F64"};
constexpr size_t length_bytes = sizeof(uint64_t), max_header_bytes = 100'000'000;

Value read_tensor(const Value& entry, std::string_view data) {
  auto description = detail::make_description(MIDAD_TENSOR);
  const auto shape = entry["shape"].as<std::vector<int64_t>>();
  const auto offsets = entry["data_offsets"].as<std::vector<size_t>>();
  description.element =
      static_cast<uint32_t>(std::ranges::find(element_names, entry["dtype"].text()) - element_names.begin());
  description.rank = static_cast<uint32_t>(shape.size());
  if (description.element == element_names.size() || shape.size() > MIDAD_MAX_RANK)
    throw Error("a tensor has an unsupported dtype or rank");
  if (offsets.size() != 2 || offsets[0] > offsets[1] || offsets[1] > data.size()) throw Error("the file is truncated");
  auto bytes = static_cast<double>(get_element_size(description.element));
  for (const int64_t extent : shape) bytes *= static_cast<double>(extent);
  if (bytes != static_cast<double>(offsets[1] - offsets[0])) throw Error("a tensor's size does not match its shape");
  std::ranges::copy(shape, description.shape);
  Value tensor = Value::create(description);
  data.copy(static_cast<char*>(tensor.raw()->data), offsets[1] - offsets[0], offsets[0]);
  return tensor;
}

}  // namespace

std::string to_safetensors(const Value& record) {
  Record header, metadata;
  std::string data;
  std::map<const midad_value*, std::string> name_by_tensor;
  for (size_t i = 0; i < record.size(); ++i) {
    const std::string_view field = record.name(i);
    const auto store_tensor = [&](const Value& tensor, const std::string& path) -> Value {
      const midad_value& raw = *tensor.raw();
      const auto [entry, is_new] = name_by_tensor.emplace(&raw, std::string(field).append(".").append(path));
      if (is_new) {
        const size_t begin = data.size();
        data.append(get_tensor_bytes(tensor));
        header.set(entry->second, Record()
                                      .set("dtype", element_names.at(raw.element))
                                      .set("shape", std::vector<int64_t>(raw.shape, raw.shape + raw.rank))
                                      .set("data_offsets", std::vector<size_t>{begin, data.size()}));
      }
      return Record().set("$tensor", entry->second);
    };
    metadata.set(field, format_json(record.items()[i], -1, store_tensor));
  }
  std::string text = format_json(header.set("__metadata__", metadata));
  text.append((length_bytes - text.size() % length_bytes) % length_bytes, ' ');
  const uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), length_bytes) + text + data;
}

bool has_safetensors_header(std::string_view bytes) {
  return bytes.size() > length_bytes && bytes[length_bytes] == '{' &&
         bytes.substr(5, 3) == std::string_view("\0\0\0", 3);
}

Value from_safetensors(std::string_view bytes) {
  if (!has_safetensors_header(bytes)) throw Error("not a safetensors file");
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), length_bytes);
  if (length > max_header_bytes) throw Error("its header is larger than the limit of 100 MB", MIDAD_LIMIT_EXCEEDED);
  if (length > bytes.size() - length_bytes) throw Error("the file is truncated");
  const Value header = parse_json(bytes.substr(length_bytes, length));
  const std::string_view data = bytes.substr(length_bytes + length);

  std::map<std::string, Value> tensors;
  size_t total_bytes = 0;
  const auto load_tensor = [&](const std::string& name) {
    Value& tensor = tensors[name];
    if (tensor) return tensor;
    if (!header[name]) throw Error("tensor \"" + name + "\" is missing");
    tensor = read_tensor(header[name], data);
    total_bytes += get_tensor_bytes(tensor).size();
    if (total_bytes > data.size()) throw Error("its tensors overlap");
    return tensor;
  };
  const Value& metadata = header["__metadata__"];
  Record record;
  for (size_t i = 0; i < metadata.size(); ++i)
    record.set(metadata.name(i), parse_json(metadata.items()[i].text(), load_tensor));
  return record;
}

}  // namespace midad
