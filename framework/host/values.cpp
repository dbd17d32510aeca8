#include "host/values.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "storage/tensor_bytes.hpp"

namespace midad {
namespace {

constexpr size_t tensor_alignment = 64;
constexpr size_t max_element_count = size_t{1} << 40;

/// One allocation holds the header, followed by the text, elements or children.
struct Header {
  midad_value value;
  std::atomic<size_t> reference_count;
  void (*dispose)(void*);
  void* owner;
};

Header* get_header(const midad_value* value) { return reinterpret_cast<Header*>(const_cast<midad_value*>(value)); }

bool has_children(const midad_value& value) { return value.kind == MIDAD_LIST || value.kind == MIDAD_RECORD; }
bool has_text(const midad_value& value) {
  return value.kind == MIDAD_TEXT || value.kind == MIDAD_BYTES || value.kind == MIDAD_ERROR;
}

bool set_element_count(midad_value& tensor) {
  if (tensor.rank > MIDAD_MAX_RANK || tensor.element > MIDAD_F64) return false;
  tensor.count = 1;
  for (uint32_t axis = 0; axis < tensor.rank; ++axis) {
    if (tensor.shape[axis] < 0 || __builtin_mul_overflow(tensor.count, tensor.shape[axis], &tensor.count)) return false;
  }
  return tensor.count <= max_element_count;
}

size_t compute_payload_size(const midad_value& value) {
  if (has_text(value)) return value.count + 1;
  if (value.kind == MIDAD_TENSOR)
    return value.data ? 0 : value.count * get_element_size(value.element) + tensor_alignment;
  size_t bytes = has_children(value) ? value.count * sizeof(void*) : 0;
  if (value.kind == MIDAD_RECORD) {
    for (size_t i = 0; i < value.count; ++i) bytes += sizeof(char*) + std::strlen(value.names[i]) + 1;
  }
  return bytes;
}

void copy_children(midad_value& value, void* payload) {
  auto* items = static_cast<const midad_value**>(payload);
  for (size_t i = 0; i < value.count; ++i) retain_value(items[i] = value.items[i]);
  value.items = items;
  if (value.kind != MIDAD_RECORD) return;
  auto* names = reinterpret_cast<const char**>(items + value.count);
  auto* name_storage = reinterpret_cast<char*>(names + value.count);
  for (size_t i = 0; i < value.count; ++i) {
    names[i] = name_storage;
    name_storage = std::copy_n(value.names[i], std::strlen(value.names[i]) + 1, name_storage);
  }
  value.names = names;
}

}  // namespace

midad_value* create_value(const midad_value* description, void (*dispose)(void*), void* owner) {
  midad_value value{};
  std::memcpy(&value, description, std::min<size_t>(description->size, sizeof value));
  value.size = sizeof value;
  if (value.kind == MIDAD_TENSOR && !set_element_count(value)) return nullptr;
  if (std::ranges::all_of(value.to_page, [](double entry) { return entry == 0; }))
    value.to_page[0] = value.to_page[4] = 1;

  size_t bytes = compute_payload_size(value);
  void* memory = std::malloc(sizeof(Header) + bytes);
  if (!memory) return nullptr;
  void* payload = static_cast<Header*>(memory) + 1;
  if (has_text(value)) {
    *std::copy_n(static_cast<const char*>(value.data), value.count, static_cast<char*>(payload)) = '\0';
    value.data = payload;
  } else if (has_children(value)) {
    copy_children(value, payload);
  } else if (value.kind == MIDAD_TENSOR && !value.data) {
    value.data = std::align(tensor_alignment, bytes - tensor_alignment, payload, bytes);
  }
  return &(new (memory) Header{value, 1, dispose, owner})->value;
}

void retain_value(const midad_value* value) {
  if (value) get_header(value)->reference_count.fetch_add(1, std::memory_order_relaxed);
}

void release_value(const midad_value* value) {
  if (!value) return;
  Header* header = get_header(value);
  if (header->reference_count.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (has_children(*value)) std::for_each_n(value->items, value->count, release_value);
  if (header->dispose) header->dispose(header->owner);
  std::free(header);
}

size_t compute_memory_size(const Value& value) {
  if (!value) return 0;
  size_t bytes = sizeof(Header);
  if (value.kind() == MIDAD_TENSOR) return bytes + value.size() * get_element_size(value.raw()->element);
  if (!has_children(*value.raw())) return bytes + value.size();
  const midad_value* previous = nullptr;  // A skipped stage's slot shares the previous slot's value.
  for (const Value& item : value.items()) {
    if (item && std::exchange(previous, item.raw()) != item.raw()) bytes += compute_memory_size(item);
  }
  return bytes;
}

}  // namespace midad
