// Synthetic inputs of the SDK's types, and checks of the results.
#pragma once

#include <functional>
#include <midad/random.hpp>

#include "host/stage.hpp"

namespace midad {

inline constexpr size_t example_class_count = 3;

/// Examples of one class are similar. Returns nothing for a type that is not the SDK's.
Value make_example(const PortType& type, size_t class_index, Random random);
/// Throws unless the value is nothing, or has this type as far as the SDK declares it.
void require_type(const Value& value, const PortType& type);
/// Calls `function` with each index of `expected` from several threads at once. Throws if a result differs.
void check_concurrent_calls(const std::function<Value(size_t index)>& function, const std::vector<Value>& expected);

}  // namespace midad
