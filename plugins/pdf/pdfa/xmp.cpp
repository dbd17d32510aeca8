#include "pdf/pdfa/xmp.hpp"

#include <format>
#include <pugixml.hpp>
#include <qpdf/QUtil.hh>
#include <regex>
#include <sstream>

#include "lib/page_export/resolved_page.hpp"

namespace midad {
namespace {

struct Schema {
  const char *prefix, *uri;
};
constexpr Schema rdf{"rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"},
    identification{"pdfaid", "http://www.aiim.org/pdfa/ns/id/"}, dublin_core{"dc", "http://purl.org/dc/elements/1.1/"},
    basic{"xmp", "http://ns.adobe.com/xap/1.0/"}, adobe_pdf{"pdf", "http://ns.adobe.com/pdf/1.3/"};

struct Property {
  Schema schema;
  std::string_view name;
  std::string_view container = {};  ///< The RDF array type; empty for a simple value.
  const char* info_key = "";        ///< The equivalent in the information dictionary.
};
constexpr auto properties = std::to_array<Property>({
    {dublin_core, "title", "Alt", "/Title"},
    {dublin_core, "creator", "Seq", "/Author"},
    {dublin_core, "description", "Alt", "/Subject"},
    {dublin_core, "rights", "Alt"},
    {dublin_core, "contributor", "Bag"},
    {dublin_core, "language", "Bag"},
    {dublin_core, "publisher", "Bag"},
    {dublin_core, "relation", "Bag"},
    {dublin_core, "subject", "Bag"},
    {dublin_core, "type", "Bag"},
    {dublin_core, "date", "Seq"},
    {dublin_core, "coverage"},
    {dublin_core, "identifier"},
    {dublin_core, "source"},
    {basic, "CreatorTool", "", "/Creator"},
    {basic, "CreateDate", "", "/CreationDate"},
    {basic, "ModifyDate", "", "/ModDate"},
    {adobe_pdf, "Keywords", "", "/Keywords"},
    {adobe_pdf, "Producer", "", "/Producer"},
});

/// Empty if the metadata is missing or malformed.
pugi::xml_document load_metadata(QPDF& pdf) {
  pugi::xml_document xml;
  PdfObject stream = get_entry(pdf.getRoot(), "/Metadata");
  if (!stream.isStream()) return xml;
  const auto data = stream.getStreamData();
  if (!xml.load_buffer(data->getBuffer(), data->getSize())) xml.reset();
  return xml;
}

void store_metadata(QPDF& pdf, const pugi::xml_document& xml) {
  std::ostringstream packet;
  packet << "<?xpacket begin=\"\xEF\xBB\xBF\" id=\"W5M0MpCehiHzreSzNTczkc9d\"?>\n";
  xml.save(packet, " ", pugi::format_indent | pugi::format_no_declaration, pugi::encoding_utf8);
  packet << "<?xpacket end=\"w\"?>";
  PdfObject stream = pdf.newStream(packet.str());
  stream.getDict().replaceKey("/Type", PdfObject::newName("/Metadata"));
  stream.getDict().replaceKey("/Subtype", PdfObject::newName("/XML"));
  pdf.getRoot().replaceKey("/Metadata", stream);
}

/// XMP writes a property as an element or as an attribute. An empty `name` matches the whole schema.
pugi::xpath_node_set find_properties(const pugi::xml_document& xml, const Schema& schema, std::string_view name = {}) {
  const auto query =
      std::format("(//*|//@*)[namespace-uri()='{0}' and ('{1}'='' or local-name()='{1}')]", schema.uri, name);
  return xml.select_nodes(query.c_str());
}

/// Returns whether `xml` had a PDF/A identification.
bool remove_identification(pugi::xml_document& xml) {
  bool has_match = false;
  while (const pugi::xpath_node match = find_properties(xml, identification).first()) {
    match.node() ? match.parent().remove_child(match.node()) : match.parent().remove_attribute(match.attribute());
    has_match = true;
  }
  return has_match;
}

pugi::xml_node add_description(pugi::xml_node root, std::initializer_list<Schema> schemas) {
  const std::string subject = root.first_child().attribute("rdf:about").value();
  pugi::xml_node description = root.append_child("rdf:Description");
  description.append_attribute("rdf:about") = subject.c_str();
  for (const Schema& schema : schemas)
    description.append_attribute(std::format("xmlns:{}", schema.prefix).c_str()) = schema.uri;
  return description;
}

struct PropertyValue {
  std::string text, language = {};
};

std::vector<PropertyValue> find_values(QPDF& pdf, const pugi::xml_document& xml, const Property& property) {
  const bool is_date = property.name.ends_with("ate");
  std::vector<PropertyValue> items;
  if (PdfObject entry = get_entry(pdf.getTrailer(), "/Info", property.info_key); entry.isString()) {
    const std::string text = entry.getUTF8Value();
    if (!is_date && !text.empty()) items.push_back({text});
    if (QUtil::QPDFTime time{}; is_date && QUtil::pdf_time_to_qpdf_time(text, &time))
      items.push_back({QUtil::qpdf_time_to_iso8601(time)});
  }
  if (items.empty()) {
    const pugi::xpath_node match = find_properties(xml, property.schema, property.name).first();
    items.push_back({match.node() ? match.node().text().get() : match.attribute().value()});
    for (const pugi::xml_node item : match.node().first_child().children())
      items.push_back({item.text().get(), item.attribute("xml:lang").value()});
  }
  static const std::regex date(R"(\d{4}(-\d\d(-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?)?)?)?)");
  std::erase_if(items, [&](const PropertyValue& item) {
    return item.text.empty() || (is_date && !regex_match(item.text, date));
  });
  return items;
}

void add_property(pugi::xml_node description, const Property& property, const std::vector<PropertyValue>& items) {
  if (items.empty()) return;
  pugi::xml_node element =
      description.append_child(std::format("{}:{}", property.schema.prefix, property.name).c_str());
  if (property.container.empty()) {
    element.text() = make_printable(items.front().text).c_str();
    return;
  }
  pugi::xml_node array = element.append_child(std::format("rdf:{}", property.container).c_str());
  for (const auto& [text, language] : items) {
    pugi::xml_node item = array.append_child("rdf:li");
    if (property.container == "Alt")
      item.append_attribute("xml:lang") = language.empty() ? "x-default" : language.c_str();
    item.text() = make_printable(text).c_str();
  }
}

}  // namespace

void write_pdfa_metadata(QPDF& pdf) {
  pugi::xml_document xml = load_metadata(pdf);
  pugi::xml_node root = find_properties(xml, rdf, "RDF").first().node();
  // PDF/A-4 allows undeclared schemas, and is the first part to have a revision.
  const bool is_part_4 = !find_properties(xml, identification, "rev").empty();
  if (!remove_identification(xml) || is_part_4 || std::string_view(root.name()) != "rdf:RDF") {
    const pugi::xml_document old_xml = std::exchange(xml, {});
    pugi::xml_node wrapper = xml.append_child("x:xmpmeta");
    wrapper.append_attribute("xmlns:x") = "adobe:ns:meta/";
    root = wrapper.append_child("rdf:RDF");
    root.append_attribute("xmlns:rdf") = rdf.uri;
    const pugi::xml_node description = add_description(root, {dublin_core, basic, adobe_pdf});
    for (const Property& property : properties)
      add_property(description, property, find_values(pdf, old_xml, property));
  }
  const pugi::xml_node description = add_description(root, {identification});
  add_property(description, {identification, "part"}, {{"2"}});
  add_property(description, {identification, "conformance"}, {{"B"}});
  store_metadata(pdf, xml);
}

void remove_pdfa_claim(QPDF& pdf) {
  if (pugi::xml_document xml = load_metadata(pdf); remove_identification(xml)) store_metadata(pdf, xml);
}

}  // namespace midad
