#include "pdf/pdfa/colours.hpp"

#include <lcms2.h>

#include "pdf/pdfa/rules.hpp"

namespace midad {
namespace {

std::string make_srgb_profile() {
  const std::unique_ptr<void, decltype(&cmsCloseProfile)> profile(cmsCreate_sRGBProfile(), cmsCloseProfile);
  cmsUInt32Number size = 0;
  cmsSaveProfileToMem(profile.get(), nullptr, &size);
  std::string bytes(size, '\0');
  if (!cmsSaveProfileToMem(profile.get(), bytes.data(), &size)) throw Error("cannot create the sRGB profile");
  // A fixed creation date, 2000-01-01, keeps the output reproducible.
  return bytes.replace(24, 12, std::string("\x07\xD0\0\1\0\1\0\0\0\0\0\0", 12));
}

/// 6.2.3 and 6.2.4.2. Returns the number of colour components.
int check_icc_profile(PdfObject stream, std::string_view device_classes) {
  const auto data = stream.isStream() ? stream.getStreamData() : std::make_shared<Buffer>();
  const std::string_view header = view_bytes(*data);
  const auto component_count = static_cast<int>(get_number(get_entry(stream, "/N")));
  const std::string_view spaces = component_count == 1 ? "GRAY" : component_count == 3 ? "RGB Lab" : "CMYK";
  if (header.size() < 128 || header[8] >= 5 || !is_listed(header.substr(12, 4), device_classes) ||
      !is_listed(header.substr(16, header[19] == ' ' ? 3 : 4), spaces))
    refuse_pdfa("it has an invalid ICC profile");
  return component_count;
}

}  // namespace

/// 6.2.3. An existing profile defines what the document's device colours mean, so it is kept.
void ColourChecker::conform_output_intent(QPDF& pdf) {
  PdfObject intents = get_or_create_array(pdf.getRoot(), "/OutputIntents"), profile = PdfObject::newNull();
  bool has_pdfa_intent = false;
  for (PdfObject intent : get_items(intents)) {
    if (!intent.isDictionary()) continue;
    intent.removeKey("/DestOutputProfileRef");
    if (!get_entry(intent, "/DestOutputProfile").isStream()) continue;
    if (profile.isNull()) profile = intent.getKey("/DestOutputProfile");
    intent.replaceKey("/DestOutputProfile", profile);
    has_pdfa_intent |= get_name(intent.getKey("/S")) == "/GTS_PDFA1";
  }
  const char* const condition = profile.isNull() ? "sRGB" : "Custom";
  if (profile.isNull()) {
    profile = pdf.newStream(make_srgb_profile());
    profile.getDict().replaceKey("/N", PdfObject::newInteger(3));
  }
  intent_component_count_ = check_icc_profile(profile, "prtr mntr");
  if (has_pdfa_intent) return;
  PdfObject intent = PdfObject::parse(
      std::format("<< /Type /OutputIntent /S /GTS_PDFA1 /OutputConditionIdentifier ({0}) /Info ({0}) >>", condition));
  intent.replaceKey("/DestOutputProfile", profile);
  intents.insertItem(0, intent);
}

/// 6.2.4.3.
void ColourChecker::check_device_space(std::string_view name) const {
  if ((name == "/DeviceRGB" && intent_component_count_ != 3) || (name == "/DeviceCMYK" && intent_component_count_ != 4))
    refuse_pdfa(std::format("it uses {} colours, and has no output intent that defines them", name.substr(1)));
}

/// 6.2.4.2 and 6.2.4.4.
void ColourChecker::check_colour_space(const PdfObject& array) {
  std::vector<PdfObject> items = get_items(array);
  const std::string family = items.size() >= 2 ? get_name(items[0]) : "";
  if (family == "/ICCBased" && checked_profiles_.insert(items[1].getObjGen()).second)
    has_icc_cmyk_ |= check_icc_profile(items[1], "prtr mntr scnr spac") == 4;
  if (family == "/Separation" && items.size() == 4) {
    const std::string definition = items[2].unparseResolved() + items[3].unparseResolved();
    if (separations_.try_emplace(get_name(items[1]), definition).first->second != definition)
      refuse_pdfa(std::format("the spot colour {} has several definitions", get_name(items[1])));
  }
  if (family != "/DeviceN") return;
  for (const PdfObject& colorant : get_items(items[1])) {
    const std::string name = get_name(colorant);
    if (!is_listed(name, "/Cyan /Magenta /Yellow /Black /None") && get_entry(items.back(), "/Colorants", name).isNull())
      refuse_pdfa(std::format("the spot colour {} is not defined in /Colorants", name));
  }
}

void ColourChecker::record_overprint(PdfObject graphics_state) {
  has_overprint_ |= is_true(graphics_state.getKey("/OP")) || is_true(graphics_state.getKey("/op"));
  has_overprint_mode_ |= get_number(graphics_state.getKey("/OPM")) == 1;
}

void ColourChecker::check_overprint() const {
  if (has_icc_cmyk_ && has_overprint_ && has_overprint_mode_)
    refuse_pdfa("it combines ICC-based CMYK with overprint mode 1");
}

}  // namespace midad
