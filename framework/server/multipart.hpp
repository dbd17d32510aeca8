// Parses multipart/form-data bodies (RFC 7578).
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace midad {

struct FormPart {
  std::string name;
  std::optional<std::string> file_name;
  std::string_view content;  ///< Points into the body.
};

/// Returns nothing if `content_type` is not multipart/form-data. Throws if the body is malformed or has too many parts.
std::optional<std::vector<FormPart>> parse_form_data(std::string_view content_type, std::string_view body);

}  // namespace midad
