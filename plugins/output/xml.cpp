#include "output/xml.hpp"

#include <format>
#include <midad/opencv.hpp>
#include <sstream>

#include "lib/image_io/image_file.hpp"

namespace fs = std::filesystem;

namespace midad {

pugi::xml_node add_element(pugi::xml_node parent, const char* name, std::initializer_list<XmlAttribute> attributes) {
  pugi::xml_node node = parent.append_child(name);
  for (const XmlAttribute& attribute : attributes) node.append_attribute(attribute.name) = attribute.value.c_str();
  return node;
}

std::string format_confidence(double confidence) { return std::format("{:.4f}", confidence); }

std::string serialize_xml(const pugi::xml_node& node, unsigned flags) {
  std::ostringstream stream;
  node.print(stream, "  ", flags);
  return stream.str();
}

std::string get_path_from_target(const fs::path& file, const Document& document) {
  const fs::path target = document.target;
  return make_printable((target.empty() ? file : fs::proximate(file, fs::absolute(target).parent_path())).string());
}

ImageLink::ImageLink(const Page& page, const Document& document) {
  const bool has_own_file = !document.file.empty() && !document.is_among_pages;
  fs::path image = has_own_file ? document.file : page.source;
  if (!has_own_file && !document.target.empty()) {
    image = document.target + ".png";
    png_ = Value::from_bytes(encode_png(view(Image(document.scan))));
  }
  path_ = get_path_from_target(image, document);
}

WriterResult ImageLink::make_result(const pugi::xml_document& xml) const {
  WriterResult result;
  result.content = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" + serialize_xml(xml);
  if (png_) result.side_files = Record().set(".png", png_);
  return result;
}

}  // namespace midad
