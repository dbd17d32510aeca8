// The OpenAPI description of `midad serve`.
#pragma once

#include <string>
#include <vector>

namespace midad {

/// The first of `pipeline_names` is the default.
std::string format_openapi(const std::vector<std::string>& pipeline_names, const std::vector<std::string>& format_names,
                           const std::vector<std::string>& media_types);

}  // namespace midad
