// The members with which the reader of scans implements EditorExtension. editing/ defines them.
#pragma once

#include <midad/editing.hpp>

namespace midad {

struct LayoutEditor {
  static constexpr auto editable_formats = "alto page";

  static LayoutLocation locate_layout(const PageEntry& entry);
  static EditableLayout parse_layout(const LayoutContent& content);
  static std::string edit_layout(const LayoutContent& content, const std::vector<LineChange>& changes);
  static EncodedImage render_scan(const PageEntry& entry);
};

}  // namespace midad
