#include "lib/text/custom_tags.hpp"

#include <charconv>
#include <format>
#include <midad/unicode.hpp>
#include <ranges>

namespace midad {
namespace {

std::string_view trim_spaces(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// Views into the attribute.
struct Tag {
  std::string_view name, body;

  std::optional<std::string_view> find_value(std::string_view key) const {
    for (const auto range : std::views::split(body, ';')) {
      const std::string_view property(range);
      const size_t colon = property.find(':');
      if (colon != std::string_view::npos && trim_spaces(property.substr(0, colon)) == key)
        return trim_spaces(property.substr(colon + 1));
    }
    return std::nullopt;
  }
};

std::vector<Tag> parse_tags(std::string_view custom) {
  std::vector<Tag> tags;
  for (const auto range : std::views::split(custom, '}')) {
    const std::string_view text(range);
    if (const size_t brace = text.find('{'); brace != std::string_view::npos)
      tags.push_back({trim_spaces(text.substr(0, brace)), text.substr(brace + 1)});
  }
  return tags;
}

std::string decode_escapes(std::string_view value) {
  icu::UnicodeString text;
  for (size_t escape = 0; (escape = value.find("\\u")) != std::string_view::npos && escape + 6 <= value.size();) {
    uint16_t unit = 0;
    const char* const end = value.data() + escape + 6;
    const bool is_valid = std::from_chars(end - 4, end, unit, 16).ptr == end;
    text += icu::UnicodeString::fromUTF8(value.substr(0, is_valid ? escape : escape + 2));
    if (is_valid) text += static_cast<char16_t>(unit);
    value.remove_prefix(escape + (is_valid ? 6 : 2));
  }
  std::string decoded;
  return text.toUTF8String(decoded).append(value);
}

int parse_count(std::string_view text) {
  int count = 0;
  std::from_chars(text.data(), text.data() + text.size(), count);
  return std::max(count, 0);
}

}  // namespace

std::optional<std::string> find_custom_property(std::string_view custom, std::string_view tag, std::string_view key) {
  for (const Tag& candidate : parse_tags(custom)) {
    if (const auto value = candidate.find_value(key); value && candidate.name == tag) return decode_escapes(*value);
  }
  return std::nullopt;
}

std::string format_custom_tag(std::string_view tag, std::string_view key, std::string_view value) {
  std::string escaped;
  for (const char character : value)
    escaped += std::string_view(";{}\\").contains(character) ? std::format("\\u{:04x}", int{character})
                                                             : std::string(1, character);
  return std::format("{} {{{}:{};}}", tag, key, escaped);
}

std::string remove_custom_tag(std::string_view custom, std::string_view tag) {
  std::string result;
  size_t copied_size = 0;
  for (const Tag& candidate : parse_tags(custom)) {
    if (candidate.name != tag) continue;
    result += custom.substr(copied_size, static_cast<size_t>(candidate.name.data() - custom.data()) - copied_size);
    copied_size = std::min(static_cast<size_t>(candidate.body.end() - custom.begin()) + 1, custom.size());
    if (custom.substr(copied_size).starts_with(' ')) ++copied_size;
  }
  return std::string(copied_size == 0 ? custom : trim_spaces(result.append(custom.substr(copied_size))));
}

std::string relocate_custom_spans(std::string_view custom, std::string_view old_text, std::string_view new_text) {
  if (old_text == new_text) return std::string(custom);
  // Offsets count UTF-16 code units.
  const auto source = icu::UnicodeString::fromUTF8(old_text), target = icu::UnicodeString::fromUTF8(new_text);
  std::string result;
  size_t copied_size = 0;
  for (const Tag& tag : parse_tags(custom)) {
    const auto offset_text = tag.find_value("offset"), length_text = tag.find_value("length");
    if (!offset_text || !length_text) continue;
    const int offset = parse_count(*offset_text), length = parse_count(*length_text);
    const icu::UnicodeString span(source, offset, length);
    int nearest = -1;
    for (int match = target.indexOf(span); match >= 0; match = target.indexOf(span, match + 1)) {
      if (nearest < 0 || std::abs(match - offset) < std::abs(nearest - offset)) nearest = match;
    }
    const int new_offset = nearest >= 0 ? nearest : std::min(offset, std::max(target.length() - length, 0));
    std::array replacements{std::pair(*offset_text, new_offset),
                            std::pair(*length_text, std::min(length, target.length() - new_offset))};
    if (length_text->data() < offset_text->data()) std::swap(replacements[0], replacements[1]);
    for (const auto& [text, number] : replacements) {
      const auto start = static_cast<size_t>(text.data() - custom.data());
      result.append(custom.substr(copied_size, start - copied_size)).append(std::to_string(number));
      copied_size = start + text.size();
    }
  }
  return result.append(custom.substr(copied_size));
}

}  // namespace midad
