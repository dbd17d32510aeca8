#include "pdf/covering_image.hpp"

#include "pdf/objects/operations.hpp"
#include "pdf/source.hpp"

namespace midad {
namespace {

/// Whether an axis-aligned `placement` of the unit square covers `box`, to within a unit.
bool covers_box(const Affine& placement, const PdfObject::Rectangle& box) {
  const auto& m = placement.m;
  const auto [left, right] = std::minmax({m[2], m[0] + m[1] + m[2]});
  const auto [bottom, top] = std::minmax({m[5], m[3] + m[4] + m[5]});
  return ((m[1] == 0 && m[3] == 0) || (m[0] == 0 && m[4] == 0)) && left <= box.llx + 1 && right >= box.urx - 1 &&
         bottom <= box.lly + 1 && top >= box.ury - 1;
}

}  // namespace

size_t find_covering_image(const PdfObject& page) {
  struct PaintState {
    Affine matrix;
    bool is_opaque = true;  ///< Not clipped, masked or blended.
  } state;
  const PdfObject::Rectangle box = PageView(page).box;
  std::vector<PaintState> saved_states;
  size_t offset = 0;
  bool is_path_page_sized = false, is_path_empty = true, has_layers = false;
  for_each_operation(page, [&](const Operation& operation) {
    const std::string &name = operation.name, operand = get_name(operation.get_operand(0));
    const auto get_value = [&](size_t index) { return get_number(operation.get_operand(index)); };
    if (name == "q") {
      saved_states.push_back(state);
    } else if (name == "Q" && !saved_states.empty()) {
      state = saved_states.back();
      saved_states.pop_back();
    } else if (name == "cm") {
      state.matrix = state.matrix.after(
          to_affine({get_value(0), get_value(1), get_value(2), get_value(3), get_value(4), get_value(5)}));
    } else if (name == "re" || name == "m") {
      const Affine rectangle{{get_value(2), 0, get_value(0), 0, get_value(3), get_value(1)}};
      is_path_page_sized = std::exchange(is_path_empty, false) && covers_box(state.matrix.after(rectangle), box);
    } else if (name == "W" || name == "W*") {
      state.is_opaque &= is_path_page_sized;
    } else if (name == "Tr") {
      constexpr int first_clipping_mode = 4;
      state.is_opaque &= get_value(0) < first_clipping_mode;
    } else if (name == "n" || operation.paints_path()) {
      is_path_empty = true;
    } else if (name == "gs") {
      const PdfObject parameters = get_entry(page, "/Resources", "/ExtGState", operand);
      PdfObject mode = get_entry(parameters, "/BM");
      state.is_opaque &= get_number(get_entry(parameters, "/ca"), 1) == 1 && !is_true(get_entry(parameters, "/op")) &&
                         !is_true(get_entry(parameters, "/OP")) && !get_entry(parameters, "/SMask").isDictionary() &&
                         (mode.isNull() || get_name(mode) == "/Normal");
    } else if (name == "BDC") {
      has_layers |= operand == "/OC";
    } else if (name == "Do" && state.is_opaque && !has_layers && covers_box(state.matrix, box)) {
      PdfObject image = get_entry(page, "/Resources", "/XObject", operand);
      const auto has_entry = [&](const char* key) { return !get_entry(image, key).isNull(); };
      if (image.isImage() && std::ranges::none_of(std::array{"/Mask", "/SMask", "/SMaskInData", "/OC"}, has_entry))
        offset = operation.begin;
    }
  });
  return offset;
}

}  // namespace midad
