#include "lib/review_status/review_status.hpp"

#include <boost/crc.hpp>
#include <format>
#include <midad/unicode.hpp>

#include "lib/text/custom_tags.hpp"

namespace midad {
namespace {

constexpr auto tag_name = "midad", processing_id = "midad_review";

/// Ignores the differences that labels do not have, such as white space and the Unicode form.
std::string compute_checksum(std::string_view text) {
  const std::string label = utf8(clean_label(text));
  boost::crc_32_type crc;
  crc.process_bytes(label.data(), label.size());
  return std::format("{:08x}", crc.checksum());
}

/// With its colon, or empty.
std::string get_prefix(const pugi::xml_node& element) {
  const std::string_view name = element.name();
  return std::string(name.substr(0, name.find(':') + 1));
}

bool is_alto(const pugi::xml_node& root) { return root.name() == get_prefix(root) + "alto"; }

pugi::xml_node get_root(const pugi::xml_node& node) {
  return node.root().find_child([](const pugi::xml_node& child) { return child.type() == pugi::node_element; });
}

std::string make_description_start(const pugi::xml_node& line) {
  return std::format("unchecked {} ", line.attribute("ID").value());
}

/// The parent of the processingStepDescription elements, or null.
pugi::xml_node find_step(const pugi::xml_node& root) {
  const std::string prefix = get_prefix(root);
  const pugi::xml_node processing =
      root.child((prefix + "Description").c_str()).find_child_by_attribute("ID", processing_id);
  const pugi::xml_node step = processing.child((prefix + "ocrProcessingStep").c_str());
  return step ? step : processing;
}

pugi::xml_node add_step(pugi::xml_node root) {
  const std::string prefix = get_prefix(root), description_name = prefix + "Description";
  pugi::xml_node description = root.child(description_name.c_str());
  if (!description) {
    description = root.prepend_child(description_name.c_str());
    // Without a Description, readers assume pixels.
    description.append_child((prefix + "MeasurementUnit").c_str()).text() = "pixel";
  }
  // ALTO 4 replaced OCRProcessing with Processing.
  const std::string attribute_name = prefix.empty() ? "xmlns" : "xmlns:" + prefix.substr(0, prefix.size() - 1);
  const bool is_version_4 = std::string_view(root.attribute(attribute_name.c_str()).value()).contains("ns-v4");
  pugi::xml_node processing =
      description.append_child((prefix + (is_version_4 ? "Processing" : "OCRProcessing")).c_str());
  processing.append_attribute("ID") = processing_id;
  return is_version_4 ? processing : processing.append_child((prefix + "ocrProcessingStep").c_str());
}

void set_custom(pugi::xml_node line, const std::string& custom) {
  if (custom.empty()) {
    line.remove_attribute("custom");
  } else {
    (line.attribute("custom") ? line.attribute("custom") : line.append_attribute("custom")) = custom.c_str();
  }
}

}  // namespace

ReviewStatusReader::ReviewStatusReader(const pugi::xml_node& root) : is_alto_(is_alto(root)) {
  for (const pugi::xml_node& description : find_step(root).children()) descriptions_.emplace(description.child_value());
}

ReviewStatus ReviewStatusReader::read_status(const pugi::xml_node& line, std::string_view text) const {
  using enum ReviewStatus;
  if (is_alto_) {
    if (line.attribute("CS").as_bool()) return checked;
    return !descriptions_.empty() && descriptions_.contains(make_description_start(line) + compute_checksum(text))
               ? unchecked
               : unknown;
  }
  const std::string_view custom = line.attribute("custom").value();
  const auto status = find_custom_property(custom, tag_name, "status");
  if (status == "checked") return checked;
  return status == "unchecked" && find_custom_property(custom, tag_name, "crc") == compute_checksum(text) ? unchecked
                                                                                                          : unknown;
}

void add_review_status(pugi::xml_node line, ReviewStatus status, std::string_view text) {
  if (status == ReviewStatus::unknown) return;
  const pugi::xml_node root = get_root(line);
  if (!is_alto(root)) {
    const std::string_view custom = line.attribute("custom").value();
    const std::string body =
        status == ReviewStatus::checked ? "status:checked;" : "status:unchecked; crc:" + compute_checksum(text) + ";";
    set_custom(line, std::format("{}{}{} {{{}}}", custom, custom.empty() ? "" : " ", tag_name, body));
  } else if (status == ReviewStatus::checked) {
    line.append_attribute("CS") = true;
  } else {
    pugi::xml_node step = find_step(root);
    if (!step) step = add_step(root);
    step.append_child((get_prefix(root) + "processingStepDescription").c_str()).text() =
        (make_description_start(line) + compute_checksum(text)).c_str();
  }
}

void write_review_status(pugi::xml_node line, ReviewStatus status, std::string_view text) {
  const pugi::xml_node root = get_root(line);
  if (is_alto(root)) {
    line.remove_attribute("CS");
    pugi::xml_node step = find_step(root);
    const std::string start = make_description_start(line);
    step.remove_child(step.find_child([&](const pugi::xml_node& description) {
      return std::string_view(description.child_value()).starts_with(start);
    }));
  } else {
    set_custom(line, remove_status_tag(line.attribute("custom").value()));
  }
  add_review_status(line, status, text);
}

std::string remove_status_tag(std::string_view custom) { return remove_custom_tag(custom, tag_name); }

}  // namespace midad
