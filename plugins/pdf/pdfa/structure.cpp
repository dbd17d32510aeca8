#include "pdf/pdfa/structure.hpp"

#include "pdf/pdfa/rules.hpp"

namespace midad {
namespace {

constexpr std::string_view annotation_types =
    "/Text /Link /FreeText /Line /Square /Circle /Polygon /PolyLine /Highlight /Underline /Squiggly /StrikeOut "
    "/Stamp /Caret /Ink /Popup /FileAttachment /Widget /PrinterMark /TrapNet /Watermark /Redact";

void complete_layer_order(PdfObject order, const PdfObject& layers) {
  if (!order.isArray()) return;
  std::set<QPDFObjGen> listed;
  for (std::vector<PdfObject> items = get_items(order); !items.empty();) {
    const PdfObject item = items.back();
    items.pop_back();
    if (listed.insert(item.getObjGen()).second || !item.isIndirect()) items.append_range(get_items(item));
  }
  for (const PdfObject& layer : get_items(layers)) {
    if (!listed.contains(layer.getObjGen())) order.appendItem(layer);
  }
}

/// 6.3 and 6.4.1.
void conform_annotation(PdfObject annotation) {
  if (!annotation.isDictionary()) return;
  constexpr long print_flag = 4, hiding_flags = 1 | 2 | 32 | 256;
  const std::string type = get_name(annotation.getKey("/Subtype"));
  const long flags = std::lround(get_number(annotation.getKey("/F")));
  if (!is_listed(type, annotation_types)) refuse_pdfa(std::format("it has an annotation of the type {}", type));
  if ((flags & hiding_flags) != 0) refuse_pdfa(std::format("it has a hidden {} annotation", type));
  annotation.replaceKey("/F", PdfObject::newInteger(flags | print_flag));
  if (type == "/Widget") forbid_entry(annotation, "/A", "a form field with an action");

  PdfObject appearance = get_entry(annotation, "/AP", "/N");
  const auto box = annotation.getKey("/Rect").getArrayAsRectangle();
  if (appearance.isNull()) {
    if (type != "/Popup" && type != "/Link" && (box.urx > box.llx || box.ury > box.lly))
      refuse_pdfa(std::format("a {} annotation has no appearance stream", type));
    return annotation.removeKey("/AP");
  }
  const bool is_button = type == "/Widget" && (get_name(annotation.getKey("/FT")) == "/Btn" ||
                                               get_name(get_entry(annotation, "/Parent", "/FT")) == "/Btn");
  if (is_button == appearance.isStream())
    refuse_pdfa(std::format("a {} annotation has the wrong type of appearance", type));
  annotation.replaceKey("/AP", PdfObject::newDictionary({{"/N", appearance}}));
}

}  // namespace

/// 6.1.12, 6.4, 6.5.2 and 6.9 to 6.11.
void conform_catalog(PdfObject catalog) {
  catalog.removeKey("/Version");
  catalog.removeKey("/Perms");
  forbid_entry(catalog, "/Requirements", "requirements on the viewer");
  forbid_entry(get_entry(catalog, "/Names"), "/AlternatePresentations", "a slide show");
  forbid_entry(get_entry(catalog, "/AcroForm"), "/XFA", "an XFA form");
  catalog.removeKey("/NeedsRendering");
  if (is_true(get_entry(catalog, "/AcroForm", "/NeedAppearances")))
    refuse_pdfa("its form fields have no stored appearances (/NeedAppearances)");

  const PdfObject layers = get_entry(catalog, "/OCProperties");
  std::vector<PdfObject> configurations = get_items(get_entry(layers, "/Configs"));
  configurations.push_back(get_entry(layers, "/D"));
  std::set<std::string> names;
  for (PdfObject& configuration : configurations) {
    if (!configuration.isDictionary()) continue;
    if (!get_items(configuration.getKey("/AS")).empty())
      refuse_pdfa("the visibility of its layers depends on the viewer's state (/AS)");
    configuration.removeKey("/AS");
    PdfObject old_name = configuration.getKey("/Name");
    std::string name = old_name.isString() ? old_name.getUTF8Value() : "";
    if (name.empty()) name = "Default";
    while (!names.insert(name).second) name += '_';
    configuration.replaceKey("/Name", PdfObject::newUnicodeString(name));
    complete_layer_order(get_entry(configuration, "/Order"), get_entry(layers, "/OCGs"));
  }
}

void conform_page(PdfObject page) {
  forbid_entry(page, "/PresSteps", "presentation steps");
  for (const char* key : {"/MediaBox", "/CropBox", "/BleedBox", "/TrimBox", "/ArtBox"}) {
    if (!page.getKey(key).isRectangle()) continue;
    const auto box = page.getKey(key).getArrayAsRectangle();
    const auto [shorter, longer] = std::minmax({box.urx - box.llx, box.ury - box.lly});
    if (shorter < 3 || longer > 14400) refuse_pdfa(std::format("a page's {} is not from 3 to 14400 units", key));
  }
  for (const PdfObject& annotation : get_items(page.getKey("/Annots"))) conform_annotation(annotation);
}

}  // namespace midad
