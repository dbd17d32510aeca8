// ALTO 4.4.
#include <map>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "lib/review_status/review_status.hpp"
#include "output/markup.hpp"
#include "output/xml.hpp"

namespace midad {
namespace {

class AltoPage {
 public:
  AltoPage(const ResolvedPage& layout, int page_number, const std::string& image_path) {
    pugi::xml_node root =
        add_element(xml_, "alto",
                    {{"xmlns", "http://www.loc.gov/standards/alto/ns-v4#"},
                     {"xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance"},
                     {"xsi:schemaLocation",
                      "http://www.loc.gov/standards/alto/ns-v4# http://www.loc.gov/standards/alto/v4/alto-4-4.xsd"},
                     {"SCHEMAVERSION", "4.4"}});
    pugi::xml_node description = add_element(root, "Description");
    add_element(description, "MeasurementUnit").text() = "pixel";
    add_element(add_element(description, "sourceImageInformation"), "fileName").text() = image_path.c_str();
    add_element(add_element(add_element(description, "Processing", {{"ID", "midad_processing"}}), "processingSoftware"),
                "softwareName")
        .text() = software_name;
    tags_ = add_element(root, "Tags");
    const pugi::xml_node order = add_element(root, "ReadingOrder");
    const pugi::xml_node page = add_element(add_element(root, "Layout"), "Page", {{"ID", "midad_page"}});
    copy_attributes(page, layout.source_markup, {"PHYSICAL_IMG_NR", "PRINTED_IMG_NR", "PAGECLASS", "OTHERLANGS"});
    add_attribute(page, "PHYSICAL_IMG_NR", std::to_string(page_number));
    add_attribute(page, "WIDTH", std::to_string(layout.width));
    add_attribute(page, "HEIGHT", std::to_string(layout.height));
    add_attribute(page, "ROTATION", format_rotation(layout.source_markup));
    add_attribute(page, "LANG", get_language_code(layout.source_markup));
    const pugi::xml_node print_space =
        add_element(page, "PrintSpace", {{"HPOS", 0}, {"VPOS", 0}, {"WIDTH", layout.width}, {"HEIGHT", layout.height}});
    add_regions(print_space, layout.regions);
    if (!fill_reading_order(order, print_space, layout.regions)) root.remove_child(order);
    if (tag_ids_.empty()) root.remove_child(tags_);
  }

  const pugi::xml_document& get_xml() const { return xml_; }

 private:
  static pugi::xml_node add_box(pugi::xml_node parent, const char* name, const std::string& id, const Box& box) {
    return add_element(
        parent, name,
        {{"ID", id}, {"HPOS", box.left}, {"VPOS", box.top}, {"WIDTH", box.width()}, {"HEIGHT", box.height()}});
  }

  /// The element's name, then its LABEL, TYPE, DESCRIPTION and URI.
  using Tag = std::array<std::string, 5>;
  static constexpr std::array tag_attributes{"LABEL", "TYPE", "DESCRIPTION", "URI"};

  const std::string& get_tag_id(const Tag& tag) {
    const auto [entry, is_new] = tag_ids_.emplace(tag, "midad_tag_" + std::to_string(tag_ids_.size() + 1));
    if (!is_new) return entry->second;
    constexpr std::array names{"LayoutTag", "StructureTag", "RoleTag", "NamedEntityTag"};
    const pugi::xml_node node = add_element(tags_, std::ranges::contains(names, tag[0]) ? tag[0].c_str() : "OtherTag",
                                            {{"ID", entry->second}, {"LABEL", tag[1]}});
    for (size_t i = 0; i < tag_attributes.size(); ++i) add_attribute(node, tag_attributes[i], tag[i + 1]);
    return entry->second;
  }

  /// `part` is a line or a region.
  pugi::xml_node add_part(pugi::xml_node parent, const char* name, const auto& part) {
    const pugi::xml_node node = add_box(parent, name, part.id, part.box);
    add_element(add_element(node, "Shape"), "Polygon", {{"POINTS", format_points(part.polygon, ' ')}});
    std::string references;
    for (const Value& value : part.source_markup.tags) {
      const Markup source(value);
      Tag tag{source.element_name};
      for (size_t i = 0; i < tag_attributes.size(); ++i) tag[i + 1] = get_source_attribute(source, tag_attributes[i]);
      references += (references.empty() ? "" : " ") + get_tag_id(tag);
    }
    if (references.empty() && !part.label.empty()) references = get_tag_id({"OtherTag", part.label});
    add_attribute(node, "TAGREFS", references);
    return node;
  }

  void add_line(pugi::xml_node block, const ResolvedLine& line) {
    const pugi::xml_node node = add_part(block, "TextLine", line);
    add_attribute(node, "BASELINE", format_points(line.baseline, ' '));
    add_attribute(node, "LANG", get_language_code(line.source_markup));
    if (line.is_rtl()) add_attribute(node, "BASEDIRECTION", "rtl");
    add_review_status(node, line.review_status, line.text);
    // The schema requires a String in every line.
    if (line.words.empty()) add_element(node, "String", {{"CONTENT", ""}});
    for (size_t i = 0; i < line.words.size(); ++i) {
      const Word& word = line.words[i];
      if (i > 0) add_element(node, "SP");
      pugi::xml_node string = add_box(node, "String", line.word_ids[i], word.get_box());
      string.prepend_attribute("CONTENT") = word.text.c_str();
      string.append_attribute("WC") = format_confidence(word.confidence).c_str();
    }
  }

  pugi::xml_node add_block(pugi::xml_node parent, const ResolvedRegion& region, bool has_children) {
    const bool is_table = region.element_name == "TableRegion";
    const bool is_composed =
        (has_children && region.lines.empty()) || is_table || region.element_name == "CustomRegion";
    const std::string name = is_composed                                ? "ComposedBlock"
                             : region.element_name == "TextRegion"      ? "TextBlock"
                             : region.element_name == "SeparatorRegion" ? "GraphicalElement"
                                                                        : "Illustration";
    const pugi::xml_node block = add_part(parent, name.c_str(), region);
    add_attribute(block, "ROTATION", format_rotation(region.source_markup));
    if (name == "TextBlock") {
      add_attribute(block, "LANG", get_language_code(region.source_markup));
      copy_attributes(block, region.source_markup, {"BASEDIRECTION"});
    } else if (name != "GraphicalElement") {
      copy_attributes(block, region.source_markup, {"TYPE"});
      add_attribute(block, "TYPE", is_table ? "table" : get_source_attribute(region.source_markup, "type"));
    }
    for (const ResolvedLine& line : region.lines) add_line(block, line);
    return block;
  }

  void add_regions(pugi::xml_node print_space, const std::vector<ResolvedRegion>& regions) {
    std::vector<bool> has_children(regions.size());
    for (const ResolvedRegion& region : regions) {
      if (region.parent_index) has_children[*region.parent_index] = true;
    }
    std::vector<pugi::xml_node> blocks(regions.size());
    const auto get_block = [&](this const auto& self, size_t index) -> pugi::xml_node {
      if (blocks[index]) return blocks[index];
      const ResolvedRegion& region = regions[index];
      pugi::xml_node parent = region.parent_index ? self(*region.parent_index) : print_space;
      // A TextBlock cannot hold blocks, so those become its siblings.
      if (parent.name() == std::string_view("TextBlock")) parent = parent.parent();
      return blocks[index] = add_block(parent, region, has_children[index]);
    };
    for (size_t i = 0; i < regions.size(); ++i) get_block(i);
  }

  /// False if the order of the elements under `print_space` is the reading order already.
  static bool fill_reading_order(pugi::xml_node order, pugi::xml_node print_space,
                                 const std::vector<ResolvedRegion>& regions) {
    std::map<size_t, std::string> ids_by_index;
    for (const ResolvedRegion& region : regions) {
      for (const ResolvedLine& line : region.lines) ids_by_index.emplace(line.index, line.id);
    }
    auto expected = ids_by_index.begin();
    const auto is_out_of_order = [&](const pugi::xml_node& node) {
      return node.name() == std::string_view("TextLine") && (expected++)->second != node.attribute("ID").value();
    };
    if (!print_space.find_node(is_out_of_order)) return false;
    const pugi::xml_node group = add_element(order, "OrderedGroup", {{"ID", "midad_order"}});
    for (const auto& [index, id] : ids_by_index)
      add_element(group, "ElementRef", {{"ID", "midad_order_" + std::to_string(index)}, {"REF", id}});
    return true;
  }

  pugi::xml_document xml_;
  pugi::xml_node tags_;
  std::map<Tag, std::string> tag_ids_;
};

struct AltoWriter {
  static constexpr auto name = "alto";
  static constexpr auto summary = "ALTO 4.4, one file for each page.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr uint32_t writer_flags = MIDAD_WRITES_ONE_PAGE;
  static constexpr auto suffix = ".xml", media_type = "application/xml", signature = "<softwareName>Midad ";
  using Extensions = ExtensionList<WriterExtension>;

  WriterResult operator()(const Page& page, const Document& document) const {
    if (page.has(&Page::error)) return make_empty_result();
    const ResolvedPage layout(page, document);
    const ImageLink image(page, document);
    return image.make_result(AltoPage(layout, page.page_number, image.get_path()).get_xml());
  }
};

}  // namespace

MIDAD_PLUGIN(AltoWriter)

}  // namespace midad
