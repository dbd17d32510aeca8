// Converts the `Markup` of an imported element to attributes, so that a round trip preserves it.
#pragma once

#include <pugixml.hpp>

#include "lib/page_export/resolved_page.hpp"

namespace midad {

/// The source element's attribute, made printable; empty if it had none.
std::string get_source_attribute(const Markup& markup, std::string_view name);

/// Does nothing if `value` is empty or `node` has the attribute already.
void add_attribute(pugi::xml_node node, const char* name, const std::string& value);
void copy_attributes(pugi::xml_node node, const Markup& markup, std::initializer_list<const char*> names);
/// The element's own counterclockwise rotation in degrees, above -180 and up to 180; empty if it has none.
std::string format_rotation(const Markup& markup);

/// The element's language as ALTO and hOCR name it ("en"); empty if it has none that they can express.
std::string get_language_code(const Markup& markup);
/// The same for PAGE ("English").
std::string get_language_name(const Markup& markup);

}  // namespace midad
