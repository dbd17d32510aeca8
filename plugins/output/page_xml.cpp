// PAGE, in the schema of 2019-07-15.

#include <chrono>
#include <format>
#include <map>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "lib/review_status/review_status.hpp"
#include "lib/text/custom_tags.hpp"
#include "output/markup.hpp"
#include "output/xml.hpp"

namespace midad {
namespace {

constexpr auto page_namespace = "http://schema.primaresearch.org/PAGE/gts/pagecontent/2019-07-15";
constexpr std::array region_element_names{"TextRegion",  "ImageRegion", "LineDrawingRegion", "GraphicRegion",
                                          "TableRegion", "ChartRegion", "MapRegion",         "SeparatorRegion",
                                          "MathsRegion", "ChemRegion",  "MusicRegion",       "AdvertRegion",
                                          "NoiseRegion", "CustomRegion"};

/// Whether the schema allows `type` as the attribute of that name on `element_name`.
bool is_valid_type(std::string_view element_name, const std::string& type) {
  static const std::map<std::string_view, std::string_view> types{
      {"TextRegion",
       " paragraph heading caption header footer page-number drop-capital credit floating signature-mark catch-word "
       "marginalia footnote footnote-continued endnote TOC-entry list-label other "},
      {"GraphicRegion",
       " logo letterhead decoration frame handwritten-annotation stamp signature barcode paper-grow punch-hole other "},
      {"ChartRegion", " bar line pie scatter surface other "},
      {"Page", " front-cover back-cover title table-of-contents index content blank other "}};
  if (element_name == "CustomRegion") return true;
  return types.contains(element_name) && !type.contains(' ') && types.at(element_name).contains(" " + type + " ");
}

void add_type(pugi::xml_node node, const Markup& markup) {
  for (const char* name : {"type", "TYPE"}) {
    if (const std::string type = get_source_attribute(markup, name); is_valid_type(node.name(), type))
      add_attribute(node, "type", type);
  }
}

/// The attributes that Page, TextRegion and TextLine share.
void add_language_attributes(pugi::xml_node node, const Markup& markup) {
  add_attribute(node, "primaryLanguage", get_language_name(markup));
  copy_attributes(node, markup, {"readingDirection"});
  for (const char* name : {"primaryScript", "secondaryScript"}) {
    // The schemas before 2016 name scripts without their code, which is no longer valid.
    if (const std::string script = get_source_attribute(markup, name); script.contains(" - "))
      add_attribute(node, name, script);
  }
}

void add_outline(pugi::xml_node node, const Path& polygon) {
  add_element(node, "Coords", {{"points", format_points(polygon, ',')}});
}

/// `part` is a line or a region. The spans in its `custom` attribute are moved to its new `text`.
pugi::xml_node add_part(pugi::xml_node parent, const char* name, const auto& part, std::string_view text = {}) {
  pugi::xml_node node = add_element(parent, name, {{"id", part.id}});
  add_type(node, part.source_markup);
  std::string custom = get_source_attribute(part.source_markup, "custom");
  if (part.source_markup.has(&Markup::text)) custom = relocate_custom_spans(custom, part.source_markup.text, text);
  if (!part.label.empty() && part.label != node.attribute("type").value() &&
      !find_custom_property(custom, "structure", "type"))
    custom += (custom.empty() ? "" : " ") + format_custom_tag("structure", "type", part.label);
  add_attribute(node, "custom", custom);
  copy_attributes(node, part.source_markup, {"comments"});
  add_outline(node, part.polygon);
  return node;
}

void add_text(pugi::xml_node parent, const std::string& text, double confidence) {
  add_element(add_element(parent, "TextEquiv", {{"conf", format_confidence(confidence)}}), "Unicode").text() =
      text.c_str();
}

void add_line(pugi::xml_node region, const ResolvedLine& line) {
  const pugi::xml_node node = add_part(region, "TextLine", line, line.text);
  if (line.is_rtl()) add_attribute(node, "readingDirection", "right-to-left");
  add_language_attributes(node, line.source_markup);
  copy_attributes(node, line.source_markup, {"index", "production"});
  write_review_status(node, line.review_status, line.text);
  add_element(node, "Baseline", {{"points", format_points(line.baseline, ',')}});
  for (size_t i = 0; i < line.words.size(); ++i) {
    const pugi::xml_node word = add_element(node, "Word", {{"id", line.word_ids[i]}});
    add_outline(word, get_corners(line.words[i].get_box()));
    add_text(word, line.words[i].text, line.words[i].confidence);
  }
  add_text(node, line.text, line.confidence);
}

/// Without its nested regions and lines.
pugi::xml_node add_region(pugi::xml_node parent, const ResolvedRegion& region) {
  const std::string element_name =
      std::ranges::contains(region_element_names, region.element_name) ? region.element_name : "UnknownRegion";
  const pugi::xml_node node = add_part(parent, element_name.c_str(), region);
  const Markup& markup = region.source_markup;
  copy_attributes(node, markup, {"continuation"});
  if (element_name == "TextRegion") {
    add_language_attributes(node, markup);
    copy_attributes(
        node, markup,
        {"secondaryLanguage", "textLineOrder", "readingOrientation", "leading", "indented", "align", "production"});
  }
  if (element_name == "TableRegion") copy_attributes(node, markup, {"rows", "columns", "lineSeparators"});
  if (element_name != "NoiseRegion" && element_name != "CustomRegion" && element_name != "UnknownRegion") {
    // The rotation is the sum of both attributes.
    add_attribute(
        node, "orientation",
        node.attribute("readingOrientation") ? get_source_attribute(markup, "orientation") : format_rotation(markup));
  }
  if (const Value& cell = markup.cell_role) {
    pugi::xml_node role = add_element(add_element(node, "Roles"), "TableCellRole");
    for (size_t i = 0; i < cell.size(); ++i)
      role.append_attribute(std::string(cell.name(i)).c_str()) = cell.items()[i].as<int>();
  }
  return node;
}

void add_regions(pugi::xml_node page, const std::vector<ResolvedRegion>& regions) {
  std::vector<pugi::xml_node> nodes(regions.size());
  const auto get_node = [&](this const auto& self, size_t index) -> pugi::xml_node {
    const ResolvedRegion& region = regions[index];
    if (!nodes[index]) nodes[index] = add_region(region.parent_index ? self(*region.parent_index) : page, region);
    return nodes[index];
  };
  // The schema puts nested regions before lines.
  for (size_t i = 0; i < regions.size(); ++i) get_node(i);
  for (size_t i = 0; i < regions.size(); ++i) {
    for (const ResolvedLine& line : regions[i].lines) add_line(nodes[i], line);
  }
}

struct PageWriter {
  static constexpr auto name = "page";
  static constexpr auto summary = "PAGE 2019, one file for each page.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr uint32_t writer_flags = MIDAD_WRITES_ONE_PAGE;
  static constexpr auto suffix = ".xml", media_type = "application/vnd.prima.page+xml", signature = "<Creator>Midad ";
  using Extensions = ExtensionList<WriterExtension>;

  WriterResult operator()(const Page& result, const Document& document) const {
    if (result.has(&Page::error)) return make_empty_result();
    const ResolvedPage layout(result, document);
    const ImageLink image(result, document);
    pugi::xml_document xml;
    const pugi::xml_node root =
        add_element(xml, "PcGts",
                    {{"xmlns", page_namespace},
                     {"xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance"},
                     {"xsi:schemaLocation", std::format("{0} {0}/pagecontent.xsd", page_namespace)}});
    const pugi::xml_node metadata = add_element(root, "Metadata");
    add_element(metadata, "Creator").text() = software_name;
    const std::string now =
        std::format("{:%FT%T}Z", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
    for (const char* element_name : {"Created", "LastChange"}) add_element(metadata, element_name).text() = now.c_str();
    const pugi::xml_node page = add_element(
        root, "Page",
        {{"imageFilename", image.get_path()}, {"imageWidth", layout.width}, {"imageHeight", layout.height}});
    add_type(page, layout.source_markup);
    add_language_attributes(page, layout.source_markup);
    add_attribute(page, "orientation", format_rotation(layout.source_markup));
    copy_attributes(page, layout.source_markup, {"custom", "secondaryLanguage", "textLineOrder"});
    if (!layout.regions.empty()) {
      const pugi::xml_node group =
          add_element(add_element(page, "ReadingOrder"), "OrderedGroup", {{"id", "midad_order"}});
      for (size_t i = 0; i < layout.regions.size(); ++i)
        add_element(group, "RegionRefIndexed", {{"index", i}, {"regionRef", layout.regions[i].id}});
    }
    add_regions(page, layout.regions);
    return image.make_result(xml);
  }
};

}  // namespace

MIDAD_PLUGIN(PageWriter)

}  // namespace midad
