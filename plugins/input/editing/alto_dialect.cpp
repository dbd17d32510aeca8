// Edits ALTO 2 to 4.
#include <format>
#include <ranges>

#include "input/editing/dialect.hpp"
#include "input/editing/word_alignment.hpp"
#include "input/layout_file.hpp"
#include "input/layout_xml.hpp"

namespace midad {
namespace {

void write_box(pugi::xml_node node, const Box& box) {
  set_attribute(node, "HPOS", std::to_string(box.left));
  set_attribute(node, "VPOS", std::to_string(box.top));
  set_attribute(node, "WIDTH", std::to_string(box.width()));
  set_attribute(node, "HEIGHT", std::to_string(box.height()));
}

Word read_string(const pugi::xml_node& node) {
  Word word;
  word.text = node.attribute("CONTENT").value();
  word.confidence = node.attribute("WC").as_double(1);
  const Point corner{node.attribute("HPOS").as_double(), node.attribute("VPOS").as_double()};
  const Point size{node.attribute("WIDTH").as_double(-1), node.attribute("HEIGHT").as_double(-1)};
  if (size.x >= 0 && size.y >= 0) word.set_box(compute_path_bounds({corner, {corner.x + size.x, corner.y + size.y}}));
  return word;
}

void write_string(pugi::xml_node node, const Word& word) {
  const Word old_word = read_string(node);
  if (word.text != old_word.text || !node.attribute("CONTENT")) {
    set_attribute(node, "CONTENT", word.text);
    // These describe the previous characters.
    for (const char* name : {"CC", "SUBS_TYPE", "SUBS_CONTENT"}) node.remove_attribute(name);
    remove_children(node, "Glyph");
  }
  if (!word.box.empty() && word.box != old_word.box) {
    write_box(node, word.get_box());
    remove_children(node, "Shape");
  }
  if (word.confidence < 1 && word.confidence != old_word.confidence)
    set_attribute(node, "WC", std::format("{:.4f}", word.confidence));
  if (word.confidence == 1 && old_word.confidence != 1) node.remove_attribute("WC");
}

/// Leaves one SP between Strings, and none before the first or after the last.
void update_spaces(pugi::xml_node line) {
  const auto get_elements = [&] {
    return line.children() | std::views::filter([](const auto& node) { return node.type() == pugi::node_element; }) |
           std::ranges::to<std::vector>();
  };
  pugi::xml_node previous;
  for (const pugi::xml_node& node : get_elements()) {
    const bool follows_string = get_local_name(previous) == "String";
    if (get_local_name(node) == "SP" && !follows_string) {
      remove_element(node);
      continue;
    }
    if (get_local_name(node) == "String" && follows_string) insert_element(line, "SP", previous);
    previous = node;
  }
  if (const pugi::xml_node last = find_last_child(line, {"String", "SP"}); get_local_name(last) == "SP")
    remove_element(last);
}

/// If `word` still ends with the line's HYP, removes the hyphen from `word`; otherwise removes the HYP.
void separate_hyphen(const pugi::xml_node& line, Word& word) {
  const pugi::xml_node node = find_child(line, "HYP");
  if (!node) return;
  const std::string_view content = node.attribute("CONTENT").value();
  const std::string_view hyphen = content.empty() || content == "173" || content == soft_hyphen ? "-" : content;
  if (word.text.size() > hyphen.size() && word.text.ends_with(hyphen)) {
    word.text.resize(word.text.size() - hyphen.size());
  } else {
    remove_element(node);
  }
}

class AltoDialect final : public Dialect {
 public:
  explicit AltoDialect(const pugi::xml_node& document_element) : Dialect(document_element, "ID") {}

  std::vector<Word> read_words(const pugi::xml_node& line) const override {
    return find_children(line, "String") | std::views::transform(read_string) | std::ranges::to<std::vector>();
  }

  void write_text(pugi::xml_node node, const EditableLine& line, const std::string& /*old_text*/) override {
    const std::vector<pugi::xml_node> strings = find_children(node, "String");
    const std::vector<Word> old_words = read_words(node);
    std::vector<Word> words = line.words;
    // Some programs write a line as one String. The schema requires one even in an empty line.
    const bool is_one_string = old_words.size() == 1 && old_words[0].text.contains(' ');
    if (words.empty() || (is_one_string && line.review_status != ReviewStatus::unchecked)) {
      words.assign(1, {});
      words[0].text = line.text;
      words[0].confidence = 1;
      if (is_one_string && !line.polygon.empty()) words[0].set_box(compute_path_bounds(line.polygon));
    }
    separate_hyphen(node, words.back());

    const auto indices =
        match_words(old_words, words | std::views::transform(&Word::text) | std::ranges::to<std::vector>());
    pugi::xml_node previous = find_child(node, "Shape");
    for (const auto& [word, index] : std::views::zip(words, indices)) {
      previous = index ? strings[*index] : insert_element(node, "String", previous);
      write_string(previous, word);
    }
    for (size_t i = 0; i < strings.size(); ++i) {
      if (!std::ranges::contains(indices, i)) remove_element(strings[i]);
    }
    if (words.size() != strings.size() || std::ranges::any_of(indices, std::logical_not())) update_spaces(node);
  }

  void write_geometry(pugi::xml_node node, const EditableLine& line) override {
    if (!line.polygon.empty()) write_box(node, compute_path_bounds(line.polygon));
    const bool uses_polylines = allows_polylines();
    if (line.baseline.empty()) {
      node.remove_attribute("BASELINE");
    } else {
      const Box bounds = compute_path_bounds(line.baseline);
      set_attribute(
          node, "BASELINE",
          uses_polylines ? format_path(line.baseline, ' ') : std::to_string((bounds.top + bounds.bottom) / 2));
    }
    if (line.polygon.empty() || !(uses_polylines || find_child(node, "Shape"))) return;
    const pugi::xml_node shape = ensure_child(node, "Shape");
    for (const char* name : {"Ellipse", "Circle"}) remove_children(shape, name);
    set_attribute(ensure_child(shape, "Polygon"), "POINTS", format_path(line.polygon, ' '));
  }

  pugi::xml_node append_region(const Box& box) override {
    const std::vector<pugi::xml_node> pages = find_descendants(root, "Page");
    if (pages.empty()) throw Error("the ALTO file has no Page element");
    const pugi::xml_node space =
        ensure_child(pages[0], "PrintSpace", {"TopMargin", "LeftMargin", "RightMargin", "BottomMargin"});
    const pugi::xml_node block = insert_element(
        space, "TextBlock",
        find_last_child(space, {"Shape", "TextBlock", "Illustration", "GraphicalElement", "ComposedBlock"}));
    set_attribute(block, "ID", ids.allocate("block_"));
    write_box(block, box);
    return block;
  }

  /// Only a ReadingOrder that lists lines needs it; otherwise the order of the elements counts.
  void add_to_order(std::span<const LineElement> lines, size_t index) override {
    const std::string& id = lines[index].line.id;
    if (find_reference(id)) return;
    const bool follows_previous = index > 0 && find_reference(lines[index - 1].line.id);
    if (!follows_previous && index + 1 == lines.size()) return;
    const std::string& neighbor_id = lines[follows_previous ? index - 1 : index + 1].line.id;
    const pugi::xml_node neighbor = find_reference(neighbor_id);
    if (!neighbor) return;
    std::vector<std::string> references = split_at_spaces(neighbor.attribute("REF").value());
    if (references.size() > 1) {
      references.insert(std::ranges::find(references, neighbor_id) + (follows_previous ? 1 : 0), id);
      return write_references(neighbor, references);
    }
    const pugi::xml_node reference = insert_element(neighbor.parent(), "ElementRef", neighbor);
    set_attribute(reference, "ID", ids.allocate("order_"));
    set_attribute(reference, "REF", id);
    if (!follows_previous) neighbor.parent().insert_move_after(neighbor, reference);
  }

  void remove_from_order(const std::string& id) override {
    while (const pugi::xml_node reference = find_reference(id)) {
      std::vector<std::string> references = split_at_spaces(reference.attribute("REF").value());
      std::erase(references, id);
      write_references(reference, references);
    }
  }

 private:
  /// Before version 4, a line has a box and the height of its baseline.
  bool allows_polylines() const {
    return std::ranges::any_of(root.attributes(),
                               [](const pugi::xml_attribute& attribute) {
                                 return std::string_view(attribute.value()).contains("alto/ns-v4");
                               }) ||
           root.find_node([](const pugi::xml_node& node) {
             return std::string_view(node.attribute("BASELINE").value()).contains(' ');
           });
  }

  pugi::xml_node find_reference(const std::string& id) const {
    return find_child(root, "ReadingOrder").find_node([&](const pugi::xml_node& node) {
      return get_local_name(node) == "ElementRef" &&
             std::ranges::contains(split_at_spaces(node.attribute("REF").value()), id);
    });
  }

  /// The schema allows no empty reference or group.
  void write_references(pugi::xml_node node, const std::vector<std::string>& references) const {
    if (!references.empty())
      return set_attribute(node, "REF", references | std::views::join_with(' ') | std::ranges::to<std::string>());
    do {
      remove_element(std::exchange(node, node.parent()));
    } while (node != root && !find_last_child(node, {"ElementRef", "OrderedGroup", "UnorderedGroup"}));
  }
};

}  // namespace

std::unique_ptr<Dialect> make_alto_dialect(const pugi::xml_node& root) { return std::make_unique<AltoDialect>(root); }

}  // namespace midad
