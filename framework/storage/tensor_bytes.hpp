// The memory layout of tensors.
#pragma once

#include <array>
#include <midad/value.hpp>

namespace midad {

/// The size in bytes of a midad_element.
inline size_t get_element_size(uint32_t element) { return std::array<size_t, 6>{1, 1, 4, 2, 4, 8}.at(element); }

inline std::string_view get_tensor_bytes(const Value& tensor) {
  const midad_value& raw = *tensor.raw();
  return {static_cast<const char*>(raw.data), raw.count * get_element_size(raw.element)};
}

}  // namespace midad
