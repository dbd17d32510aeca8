#include "input/layout_file.hpp"

#include <format>
#include <midad/unicode.hpp>

#include "input/layout_xml.hpp"
#include "lib/files/files.hpp"

namespace midad {
namespace {

constexpr int max_depth = 100;

/// Checks the depth iteratively, so that the parsers may recurse.
struct DepthCheck : pugi::xml_tree_walker {
  bool for_each(pugi::xml_node&) override { return depth() <= max_depth; }
};

/// A soft hyphen is visible where it ends a line. Elsewhere `clean_label` drops it.
void replace_final_soft_hyphen(std::string& text) {
  std::string_view word = std::string_view(text).substr(0, text.find_last_not_of(' ') + 1);
  if (!word.ends_with(soft_hyphen)) return;
  while (word.ends_with(soft_hyphen)) word.remove_suffix(soft_hyphen.size());
  text = std::string(word) + (word.ends_with('-') ? "" : "-");
}

}  // namespace

void load_xml(pugi::xml_document& document, std::string bytes, const std::string& file_name, unsigned flags) {
  auto result = document.load_buffer(bytes.data(), bytes.size(), flags | pugi::parse_declaration);
  // pugixml decodes the UTF encodings and Latin-1. A byte order mark overrides the declaration.
  const std::string encoding = to_lower_case(document.child("xml").attribute("encoding").value());
  if (bytes.starts_with("<?xml") && result.encoding == pugi::encoding_utf8 && !encoding.empty() &&
      !encoding.starts_with("utf")) {
    bytes = convert_to_utf8(bytes, encoding, file_name);
    result = document.load_buffer(bytes.data(), bytes.size(), flags, pugi::encoding_utf8);
  }
  if (!result) {
    const std::string_view parsed = std::string_view(bytes).substr(0, static_cast<size_t>(result.offset));
    throw Error(std::format("{}, line {}: {}", file_name, 1 + std::ranges::count(parsed, '\n'), result.description()));
  }
  if (DepthCheck check; !document.traverse(check))
    throw Error(std::format("XML is nested more than {} levels deep", max_depth), MIDAD_LIMIT_EXCEEDED);
}

bool may_be_layout(const std::filesystem::path& path) {
  std::string start(8192, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  std::erase(start, '\0');  // So that UTF-16 matches too.
  return start.find("alto") != std::string::npos || start.find("PcGts") != std::string::npos;
}

std::optional<Layout> read_layout(const std::filesystem::path& path) {
  pugi::xml_document document;
  load_xml(document, read_bytes(path), path.string());
  return parse_layout(document, path.string());
}

std::optional<Layout> parse_layout(const pugi::xml_document& document, const std::string& file_name) {
  const pugi::xml_node root = document.document_element();
  if (get_local_name(root) != "alto" && get_local_name(root) != "PcGts") return std::nullopt;
  Layout layout = get_local_name(root) == "alto" ? parse_alto(root) : parse_page(root);
  for (size_t i = 0; i < layout.lines.size(); ++i) {
    LayoutLine& line = layout.lines[i];
    if (line.id.empty()) line.id = std::to_string(i + 1);
    if (!is_utf8(line.text))
      throw Error(file_name + ", text line " + line.id + ": the text is not UTF-8; save the file as UTF-8");
    replace_final_soft_hyphen(line.text);
  }
  return layout;
}

}  // namespace midad
