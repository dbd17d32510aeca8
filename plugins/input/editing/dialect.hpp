// The operations on a TextLine element that differ between ALTO and PAGE.
#pragma once

#include <memory>
#include <midad/editing.hpp>

#include "input/editing/xml_editing.hpp"

namespace midad {

struct LineElement {
  EditableLine line;
  pugi::xml_node node;
};

class Dialect {
 public:
  Dialect(const pugi::xml_node& document_element, const char* id_attribute)
      : root(document_element), id_name(id_attribute), ids(document_element, id_attribute) {}
  virtual ~Dialect() = default;

  /// A word's box is empty if the file has none.
  virtual std::vector<Word> read_words(const pugi::xml_node& line) const = 0;
  /// `line.words` are those of `line.text`. The elements of unchanged words are kept.
  virtual void write_text(pugi::xml_node node, const EditableLine& line, const std::string& old_text) = 0;
  virtual void write_geometry(pugi::xml_node node, const EditableLine& line) = 0;

  /// Adds a text region at the end of the reading order.
  virtual pugi::xml_node append_region(const Box& box) = 0;
  /// Updates the explicit reading order after `lines[index]` was inserted or restored.
  virtual void add_to_order(std::span<const LineElement> lines, size_t index) = 0;
  virtual void remove_from_order(const std::string& /*id*/) {}
  /// Updates what the file derives from the lines of `region`.
  virtual void update_region(pugi::xml_node /*region*/, std::span<const LineElement> /*lines*/) {}

  const pugi::xml_node root;
  const char* const id_name;
  IdSet ids;
};

std::unique_ptr<Dialect> make_alto_dialect(const pugi::xml_node& root);
std::unique_ptr<Dialect> make_page_dialect(const pugi::xml_node& root);

/// Empty if `path` is.
Box compute_path_bounds(const Path& path);
/// With whole, non-negative numbers, and `separator` between x and y.
std::string format_path(Path path, char separator);

}  // namespace midad
