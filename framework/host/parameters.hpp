// Checks settings against a stage's declared parameters.
#pragma once

#include <midad/value.hpp>

namespace midad {

/// The declaration of one parameter, or nothing.
Value find_parameter(const Value& declarations, std::string_view name);
std::vector<std::string> list_parameter_names(const Value& declarations);
/// For example "an integer from 1 to 256".
std::string describe_allowed_values(const Value& declaration);
/// Returns every declared parameter, from `settings` or its default. Throws for an invalid name, type or range.
Value check_parameters(const Value& declarations, const Value& settings);

}  // namespace midad
