// The files of server/web, which the build embeds.
#pragma once

#include <optional>
#include <string_view>

namespace midad {

struct WebFile {
  std::string_view media_type, content;
};

std::optional<WebFile> find_web_file(std::string_view name);

}  // namespace midad
