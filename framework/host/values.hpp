// Storage and reference counts of the ABI's values.
#pragma once

#include <midad/value.hpp>

namespace midad {

midad_value* create_value(const midad_value* description, void (*dispose)(void*), void* owner);
void retain_value(const midad_value* value);
void release_value(const midad_value* value);

/// The bytes that a value and its children occupy.
size_t compute_memory_size(const Value& value);

}  // namespace midad
