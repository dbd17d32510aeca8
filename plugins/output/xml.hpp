// Helpers of the ALTO, PAGE and hOCR writers.
#pragma once

#include <filesystem>
#include <pugixml.hpp>

#include "lib/page_export/resolved_page.hpp"

namespace midad {

inline constexpr auto software_name = "Midad " MIDAD_VERSION;

struct XmlAttribute {
  const char* name;
  std::string value;

  XmlAttribute(const char* attribute_name, std::string text) : name(attribute_name), value(std::move(text)) {}
  XmlAttribute(const char* attribute_name, std::integral auto number)
      : XmlAttribute(attribute_name, std::to_string(number)) {}
};

pugi::xml_node add_element(pugi::xml_node parent, const char* name,
                           std::initializer_list<XmlAttribute> attributes = {});

std::string format_confidence(double confidence);
std::string serialize_xml(const pugi::xml_node& node, unsigned flags = pugi::format_default);

/// `file` relative to the directory of `document.target`; unchanged if the target is a stream.
std::string get_path_from_target(const std::filesystem::path& file, const Document& document);

/// The image that a layout file names. A page without an image file of its own is written beside the target as PNG.
class ImageLink {
 public:
  ImageLink(const Page& page, const Document& document);

  /// Relative to the target.
  const std::string& get_path() const { return path_; }
  /// `xml` under an XML declaration, with the PNG as a side file.
  WriterResult make_result(const pugi::xml_document& xml) const;

 private:
  std::string path_;
  Value png_;
};

/// The result for a page that could not be read.
inline WriterResult make_empty_result() { return WriterResult().set(&WriterResult::content, ""); }

}  // namespace midad
