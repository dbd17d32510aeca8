#pragma once

#include <algorithm>
#include <midad/edit_distance.hpp>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

namespace midad {

inline std::string join_strings(const std::vector<std::string>& strings, std::string_view separator) {
  return strings | std::views::join_with(separator) | std::ranges::to<std::string>();
}

/// `unknown stage "binarise"; did you mean "binarize"?`
inline std::string format_unknown_name(std::string_view kind, std::string_view name,
                                       const std::vector<std::string>& valid_names) {
  std::string message = "unknown " + std::string(kind) + " \"" + std::string(name) + "\"";
  if (valid_names.empty()) return message + "; there are none";
  const auto get_distance = [&](std::string_view other) { return edit_distance(name, other); };
  return message + "; did you mean \"" + std::ranges::min(valid_names, {}, get_distance) + "\"?";
}

}  // namespace midad
