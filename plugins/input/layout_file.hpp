// Reads the lines of ALTO and PAGE files. It does not validate, since real exports often violate their schemas.
#pragma once

#include <filesystem>
#include <midad/document.hpp>
#include <optional>
#include <pugixml.hpp>

#include "lib/geometry/strip.hpp"

namespace midad {

inline constexpr std::string_view soft_hyphen = "\xC2\xAD";

/// Without an image. Its baseline and polygon may be empty.
struct LayoutLine : InputLine {
  double rotation = 0;  ///< Of the text, counterclockwise in degrees, including that of its regions.
};

struct Layout {
  std::string image_name;
  int page_number = 0;            ///< From 1; 0 if the file gives none.
  cv::Size2d size;                ///< In the unit of the coordinates; empty if the file gives none.
  std::vector<LayoutLine> lines;  ///< In reading order.
  std::vector<Region> regions;    ///< In reading order too.
  Value markup;                   ///< Of the Page element.
};

/// Reads only the first 8 KiB, so that large XML files of other kinds are skipped quickly.
bool may_be_layout(const std::filesystem::path& path);
/// nullopt for XML of another kind. Throws, naming the line, for XML that is not well-formed.
std::optional<Layout> read_layout(const std::filesystem::path& path);

/// The two steps of `read_layout`. `file_name` is for messages, and `flags` are pugixml's. Parsing adds an id to each
/// region of `document` that has none.
void load_xml(pugi::xml_document& document, std::string bytes, const std::string& file_name,
              unsigned flags = pugi::parse_default);
std::optional<Layout> parse_layout(const pugi::xml_document& document, const std::string& file_name);

}  // namespace midad
