// An ALTO or PAGE document whose lines are changed in place.
#pragma once

#include "input/editing/dialect.hpp"
#include "input/layout_file.hpp"

namespace midad {

class EditableFile {
 public:
  /// Lines without a unique id get one, which depends on the content alone.
  explicit EditableFile(const LayoutContent& content);

  EditableLayout describe_layout(bool needs_text_only) const;
  void apply_change(const LineChange& change);
  /// In UTF-8. Throws if a reader would not find the lines in the order that the changes gave them.
  std::string serialize_document();

 private:
  EditableLine read_line(const LayoutLine& parsed, const pugi::xml_node& node) const;
  std::vector<LineElement>::iterator find_line(const std::string& id);
  void remove_line(std::vector<LineElement>::iterator position);
  /// Inserts an element without content, and returns its index in `lines_`.
  size_t insert_line(const EditableLine& line, const std::string& previous_id);
  pugi::xml_node find_region(const EditableLine& line, size_t index);
  void restore_source(size_t index, const std::string& source);
  void write_fields(size_t index, EditableLine line);

  std::string path_;
  bool has_byte_order_mark_ = false, has_crlf_ = false;
  pugi::xml_document document_;
  std::unique_ptr<Dialect> dialect_;
  Layout layout_;
  std::vector<LineElement> lines_;  ///< In reading order.
};

}  // namespace midad
