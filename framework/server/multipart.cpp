#include "server/multipart.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <cstring>
#include <format>
#include <midad/value.hpp>
#include <ranges>

namespace midad {
namespace {

constexpr size_t max_part_count = 1000;

/// The value of `key` in a header value such as `form-data; name="a"`. `key` includes its "=".
std::optional<std::string> find_parameter(std::string_view header, std::string_view key) {
  for (size_t position = header.find(';'); position < header.size();) {
    const size_t start = header.find_first_not_of("; \t", position), equals = header.find('=', start);
    if (equals == std::string_view::npos) break;
    std::string value;
    position = equals + 1;
    if (header.substr(position).starts_with('"')) {
      // Browsers percent-encode a quote and leave a backslash as it is; other clients escape a quote.
      while (++position < header.size() && header[position] != '"')
        value += header[header.substr(position).starts_with("\\\"") ? ++position : position];
    } else {
      value = header.substr(position, header.find_first_of("; \t", position) - position);
    }
    if (boost::istarts_with(header.substr(start), key)) return value;
    position = header.find(';', position);
  }
  return std::nullopt;
}

/// memmem takes linear time for any input.
size_t find_bytes(std::string_view bytes, std::string_view pattern) {
  const void* found = memmem(bytes.data(), bytes.size(), pattern.data(), pattern.size());
  if (!found) throw Error("the multipart body is truncated, or does not match its boundary");
  return static_cast<size_t>(static_cast<const char*>(found) - bytes.data());
}

}  // namespace

std::optional<std::vector<FormPart>> parse_form_data(std::string_view content_type, std::string_view body) {
  if (!boost::istarts_with(content_type, "multipart/form-data")) return std::nullopt;
  const std::string boundary = find_parameter(content_type, "boundary=").value_or("");
  if (boundary.empty()) throw Error("the Content-Type has no boundary");
  const std::string delimiter = "\r\n--" + boundary;
  const std::string_view first_delimiter = std::string_view(delimiter).substr(2);
  body.remove_prefix(body.starts_with(first_delimiter) ? first_delimiter.size()
                                                       : find_bytes(body, delimiter) + delimiter.size());
  std::vector<FormPart> parts;
  while (!body.starts_with("--")) {
    if (parts.size() == max_part_count)
      throw Error(std::format("the body has more parts than the limit of {}", max_part_count), MIDAD_LIMIT_EXCEEDED);
    const std::string_view section = body.substr(0, find_bytes(body, delimiter));
    body.remove_prefix(section.size() + delimiter.size());
    const size_t header_size = section.find("\r\n\r\n");
    FormPart& part = parts.emplace_back();
    if (header_size != std::string_view::npos) part.content = section.substr(header_size + 4);
    for (const auto range : std::views::split(section.substr(0, header_size), std::string_view("\r\n"))) {
      const std::string_view header(range);
      if (!boost::istarts_with(header, "content-disposition:")) continue;
      part.name = find_parameter(header, "name=").value_or("");
      part.file_name = find_parameter(header, "filename=");
    }
  }
  return parts;
}

}  // namespace midad
