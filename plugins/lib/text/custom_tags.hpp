// The syntax that Transkribus and eScriptorium use in PAGE's `custom` attribute: "tag {key:value; key:value;}".
#pragma once

#include <optional>
#include <string>

namespace midad {

/// The value of `key` in the first `tag` that has it, with its \uXXXX escapes decoded.
std::optional<std::string> find_custom_property(std::string_view custom, std::string_view tag, std::string_view key);

std::string format_custom_tag(std::string_view tag, std::string_view key, std::string_view value);

/// `custom` without each `tag`.
std::string remove_custom_tag(std::string_view custom, std::string_view tag);

/// Moves each tag with an `offset` and a `length` from its span in `old_text` to the nearest equal span of `new_text`.
/// If there is none, the span is only limited to `new_text`.
std::string relocate_custom_spans(std::string_view custom, std::string_view old_text, std::string_view new_text);

}  // namespace midad
