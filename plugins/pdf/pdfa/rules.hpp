// Helpers of the PDF/A checks.
#pragma once

#include <format>
#include <midad/value.hpp>
#include <ranges>

#include "pdf/objects/qpdf.hpp"

namespace midad {

inline constexpr std::string_view rendering_intents =
    "/RelativeColorimetric /AbsoluteColorimetric /Perceptual /Saturation";

[[noreturn]] inline void refuse_pdfa(std::string_view cause) {
  throw Error(std::format("the PDF cannot be converted to PDF/A-2b: {}", cause));
}

inline bool is_listed(std::string_view name, std::string_view space_separated_names) {
  return std::ranges::any_of(space_separated_names | std::views::split(' '),
                             [&](const auto& listed) { return std::string_view(listed) == name; });
}

inline void forbid_entry(const PdfObject& dictionary, const char* key, std::string_view description) {
  if (!get_entry(dictionary, key).isNull()) refuse_pdfa(std::format("it has {} ({})", description, key));
}

/// 6.1.13.
inline void check_limits(PdfObject value) {
  if ((value.isInteger() && !std::in_range<int32_t>(value.getIntValue())) ||
      (value.isString() && value.getStringValue().size() > 32767) || get_name(value).size() > 128)
    refuse_pdfa("a number, string or name exceeds the implementation limits");
}

}  // namespace midad
