// Edits PAGE 2010 to 2019.
#include <chrono>
#include <format>
#include <ranges>

#include "input/editing/dialect.hpp"
#include "input/editing/word_alignment.hpp"
#include "input/layout_xml.hpp"
#include "lib/page_export/resolved_page.hpp"
#include "lib/text/custom_tags.hpp"

namespace midad {
namespace {

Word read_word(const pugi::xml_node& node) {
  const pugi::xml_node transcription = find_primary_transcription(node);
  Word word;
  word.text = find_child(transcription, "Unicode").child_value();
  word.confidence = transcription.attribute("conf").as_double(1);
  if (const Path outline = parse_child_points(node, "Coords"); !outline.empty())
    word.set_box(compute_path_bounds(outline));
  return word;
}

/// A `confidence` of 1 is left out.
void write_transcription(pugi::xml_node parent, const std::string& text, double confidence) {
  pugi::xml_node node = find_primary_transcription(parent);
  if (!node) node = ensure_child(parent, "TextEquiv", {"AlternativeImage", "Coords", "Baseline", "Word", "Glyph"});
  remove_children(node, "PlainText");
  set_content(ensure_child(node, "Unicode"), text);
  if (confidence < 1) {
    set_attribute(node, "conf", std::format("{:.4f}", confidence));
  } else {
    node.remove_attribute("conf");
  }
}

/// Where `old_words` divide one of `words` further, as programs do that separate punctuation, they replace it.
std::vector<Word> preserve_tokenization(const std::vector<Word>& words, const std::vector<Word>& old_words) {
  std::vector<Word> tokens;
  auto position = old_words.begin();
  for (const Word& word : words) {
    tokens.push_back(word);
    for (auto first = position; first != old_words.end(); ++first) {
      std::string text;
      auto last = first;
      while (last != old_words.end() && text != word.text && word.text.starts_with(text + last->text))
        text += last++->text;
      if (text != word.text) continue;
      if (last - first > 1) {
        tokens.pop_back();
        tokens.insert(tokens.end(), first, last);
        position = last;
      }
      break;
    }
  }
  return tokens;
}

/// Numbers `nodes` from 0 if any of them has a number, unless theirs ascend already.
void renumber_lines(const std::vector<pugi::xml_node>& nodes, const auto& read_index, const auto& write_index) {
  const auto indices = nodes | std::views::transform(read_index) | std::ranges::to<std::vector>();
  const auto missing_count = std::ranges::count_if(indices, std::logical_not());
  if (missing_count == std::ssize(indices)) return;
  if (missing_count == 0 && std::ranges::adjacent_find(indices, std::greater_equal()) == indices.end()) return;
  for (size_t i = 0; i < nodes.size(); ++i) write_index(nodes[i], std::to_string(i));
}

class PageDialect final : public Dialect {
 public:
  explicit PageDialect(const pugi::xml_node& document_element) : Dialect(document_element, "id") {}

  std::vector<Word> read_words(const pugi::xml_node& line) const override {
    return find_children(line, "Word") | std::views::transform(read_word) | std::ranges::to<std::vector>();
  }

  void write_text(pugi::xml_node node, const EditableLine& line, const std::string& old_text) override {
    const bool is_recognized = line.review_status == ReviewStatus::unchecked;
    if (is_recognized || find_child(node, "Word")) write_words(node, line.words);
    double confidence = 1;
    for (const Word& word : line.words) confidence *= is_recognized ? word.confidence : 1;
    write_transcription(node, line.text, confidence);
    if (const pugi::xml_attribute custom = node.attribute("custom"))
      set_attribute(node, "custom", relocate_custom_spans(custom.value(), old_text, line.text));
  }

  void write_geometry(pugi::xml_node node, const EditableLine& line) override {
    write_points(ensure_child(node, "Coords", {"AlternativeImage"}),
                 line.polygon.empty() ? line.baseline : line.polygon);
    if (line.baseline.empty()) return remove_children(node, "Baseline");
    write_points(ensure_child(node, "Baseline", {"Coords"}), line.baseline);
  }

  pugi::xml_node append_region(const Box& box) override {
    const pugi::xml_node page = find_child(root, "Page");
    if (!page) throw Error("the PAGE file has no Page element");
    pugi::xml_node last = page.last_child();
    while (last && last.type() != pugi::node_element) last = last.previous_sibling();
    const pugi::xml_node region = insert_element(page, "TextRegion", last);
    set_attribute(region, "id", ids.allocate("region_"));
    write_points(ensure_child(region, "Coords"), get_corners(box));
    if (const pugi::xml_node group = find_child(find_child(page, "ReadingOrder"), "OrderedGroup")) {
      int index = 0;
      for (const pugi::xml_node& member : group.children())
        index = std::max(index, member.attribute("index").as_int(-1) + 1);
      const pugi::xml_node reference = insert_element(
          group, "RegionRefIndexed",
          find_last_child(
              group, {"UserDefined", "Labels", "RegionRefIndexed", "OrderedGroupIndexed", "UnorderedGroupIndexed"}));
      set_attribute(reference, "index", std::to_string(index));
      set_attribute(reference, "regionRef", region.attribute("id").value());
    }
    return region;
  }

  void add_to_order(std::span<const LineElement> lines, size_t index) override {
    std::vector<pugi::xml_node> siblings;
    for (const LineElement& other : lines) {
      if (other.node.parent() == lines[index].node.parent()) siblings.push_back(other.node);
    }
    renumber_lines(
        siblings,
        [](const pugi::xml_node& node) {
          return node.attribute("index") ? std::optional(node.attribute("index").as_llong()) : std::nullopt;
        },
        [](pugi::xml_node node, const std::string& number) { set_attribute(node, "index", number); });
    renumber_lines(
        siblings,
        [](const pugi::xml_node& node) {
          return find_custom_property(node.attribute("custom").value(), "readingOrder", "index")
              .transform([](const std::string& text) { return std::strtol(text.c_str(), nullptr, 10); });
        },
        [](pugi::xml_node node, const std::string& number) {
          const std::string tag = format_custom_tag("readingOrder", "index", number);
          const std::string other_tags = remove_custom_tag(node.attribute("custom").value(), "readingOrder");
          set_attribute(node, "custom", other_tags.empty() ? tag : tag + " " + other_tags);
        });
  }

  void update_region(pugi::xml_node region, std::span<const LineElement> lines) override {
    if (const pugi::xml_node last_change = find_child(find_child(root, "Metadata"), "LastChange")) {
      const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
      set_content(last_change, std::format("{:%FT%T}Z", now));
    }
    const std::string old_text = find_child(find_primary_transcription(region), "Unicode").child_value();
    if (old_text.empty()) return;
    std::string text;
    for (const auto& [line, node] : lines) {
      if (node.parent() == region) text += line.text + "\n";
    }
    // An empty text would no longer be updated.
    if (text.size() > 1) text.pop_back();
    if (text != old_text) write_transcription(region, text.empty() ? "\n" : text, 1);
  }

 private:
  void write_words(pugi::xml_node line, const std::vector<Word>& line_words) {
    const std::vector<pugi::xml_node> nodes = find_children(line, "Word");
    const std::vector<Word> old_words = read_words(line), words = preserve_tokenization(line_words, old_words);
    const auto indices =
        match_words(old_words, words | std::views::transform(&Word::text) | std::ranges::to<std::vector>());
    pugi::xml_node node = find_last_child(line, {"AlternativeImage", "Coords", "Baseline"});
    for (const auto& [word, index] : std::views::zip(words, indices)) {
      node = index ? nodes[*index] : insert_element(line, "Word", node);
      if (!index) set_attribute(node, "id", ids.allocate(line.attribute("id").value() + std::string("_word_")));
      const Word old_word = index ? old_words[*index] : Word();
      if (word.box != old_word.box)
        write_points(ensure_child(node, "Coords", {"AlternativeImage"}), get_corners(word.get_box()));
      if (word.text != old_word.text) remove_children(node, "Glyph");
      if (word.text != old_word.text || word.confidence != old_word.confidence)
        write_transcription(node, word.text, word.confidence);
    }
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (!std::ranges::contains(indices, i)) remove_element(nodes[i]);
    }
  }

  /// The schema of 2010 has an element for each point.
  void write_points(pugi::xml_node node, const Path& path) const {
    if (!std::string_view(root.attribute("xmlns").value()).contains("pagecontent/2010")) {
      remove_children(node, "Point");
      return set_attribute(node, "points", format_path(path, ','));
    }
    node.remove_children();
    for (const Point& point : path) {
      const pugi::xml_node child = insert_element(node, "Point", node.last_child());
      const Box pixel = compute_path_bounds({point});
      set_attribute(child, "x", std::to_string(pixel.left));
      set_attribute(child, "y", std::to_string(pixel.top));
    }
  }
};

}  // namespace

std::unique_ptr<Dialect> make_page_dialect(const pugi::xml_node& root) { return std::make_unique<PageDialect>(root); }

}  // namespace midad
