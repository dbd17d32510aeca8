#include "pdf/pdfa/content.hpp"

#include "pdf/pdfa/rules.hpp"

namespace midad {
namespace {

constexpr std::string_view operators =
    "b B b* B* BDC BI BMC BT BX c cm CS cs d d0 d1 Do DP EI EMC ET EX f F f* G g gs h i ID j J K k l m M MP n q Q "
    "re RG rg ri s S SC sc SCN scn sh T* Tc Td TD Tf Tj TJ TL Tm Tr Ts Tw Tz v w W W* y ' \"";

}  // namespace

/// 6.1.10, 6.1.13, 6.2.2, 6.2.4.3 and 6.2.6. Records the usage of fonts.
void ContentChecker::check_stream(const PdfObject& owner, const PdfObject& resources, TextState state,
                                  size_t outer_depth) {
  constexpr size_t max_depth = 28;
  const auto key = std::tuple(owner.getObjGen(), state.font.getObjGen(), state.is_invisible, outer_depth);
  if (!checked_contexts_.insert(key).second) return;
  if (outer_depth > max_depth) refuse_pdfa(std::format("its forms are nested deeper than {}", max_depth));
  checked_streams_.insert(owner.getObjGen());
  std::vector<TextState> saved_states;
  for_each_operation(owner, [&](const Operation& operation) {
    const std::string &name = operation.name, operand = get_name(operation.get_operand(0));
    if (!is_listed(name, operators)) refuse_pdfa("a content stream has an undefined operator");
    for (const PdfObject& value : operation.operands) check_limits(value);
    if (name == "q") {
      saved_states.push_back(state);
      if (outer_depth + saved_states.size() > max_depth)
        refuse_pdfa(std::format("its graphics states are nested deeper than {}", max_depth));
    } else if (name == "Q" && !saved_states.empty()) {
      state = saved_states.back();
      saved_states.pop_back();
    } else if (name == "Tf") {
      state.font = get_entry(resources, "/Font", operand);
    } else if (name == "Tr") {
      state.is_invisible = get_number(operation.get_operand(0)) == 3;
    } else if (operation.shows_text()) {
      record_text(operation, state);
    } else if (name == "ri" && !is_listed(operand, rendering_intents)) {
      refuse_pdfa(std::format("it has the unknown rendering intent {}", operand));
    } else if (is_listed(name, "rg RG k K cs CS")) {
      colours_.check_device_space(name.size() == 1 ? "/DeviceCMYK" : operand.empty() ? "/DeviceRGB" : operand);
    } else if (name == "ID") {
      check_inline_image(operation);
    } else if (PdfObject form = get_entry(resources, "/XObject", operand); name == "Do" && form.isFormXObject()) {
      if (get_entry(form, "/Resources").isNull()) form.getDict().replaceKey("/Resources", resources);
      check_stream(form, get_entry(form, "/Resources"), state, outer_depth + saved_states.size() + 1);
    }
  });
}

void ContentChecker::record_text(const Operation& show, TextState state) {
  FontUsage& usage = fonts_.try_emplace(state.font.unparse(), state.font).first->second;
  if (state.is_invisible) return;
  for (PdfObject& text : show.name == "TJ" ? get_items(show.get_operand(0)) : std::vector(show.operands)) {
    if (text.isString() && !text.getStringValue().empty()) usage.visible_strings.insert(text.getStringValue());
  }
}

void ContentChecker::check_inline_image(const Operation& operation) const {
  for (size_t i = 0; i < operation.operands.size(); i += 2) {
    PdfObject value = operation.get_operand(i + 1);
    if (is_listed(get_name(operation.operands[i]), "/I /Interpolate") && is_true(value))
      refuse_pdfa("an inline image is interpolated");
    if (value.isOrHasName("/LZW") || value.isOrHasName("/LZWDecode")) refuse_pdfa("an inline image uses LZW");
    if (value.isOrHasName("/RGB") || value.isOrHasName("/DeviceRGB")) colours_.check_device_space("/DeviceRGB");
    if (value.isOrHasName("/CMYK") || value.isOrHasName("/DeviceCMYK")) colours_.check_device_space("/DeviceCMYK");
  }
}

void ContentChecker::conform_fonts() const {
  for (const auto& [key, usage] : fonts_) conform_font(usage);
}

}  // namespace midad
