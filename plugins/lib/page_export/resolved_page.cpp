#include "lib/page_export/resolved_page.hpp"

#include <format>
#include <map>
#include <set>

#include "lib/page_export/region_markup.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

/// A subset of XML's NameStartChar that the validators of all editions accept.
bool is_name_start(char32_t point) {
  return point == U'_' ||
         (is_letter(point) && (point < 0x80 || (point >= 0xC0 && point <= 0xFF) || (point >= 0x621 && point <= 0x63A) ||
                               (point >= 0x641 && point <= 0x64A)));
}

class PageResolver {
 public:
  PageResolver(ResolvedPage& page, std::string_view id_prefix) : page_(page), id_prefix_(id_prefix) {}

  /// Also adds a region for each cell of its table.
  void add_region(Region source) {
    complete_region_type(source);
    const std::vector<Cell> cells = std::move(source.table.cells);
    ResolvedRegion& region = get_or_add_region(source.id);
    std::string id = std::move(region.id);
    region = ResolvedRegion(source);
    region.id = std::move(id);
    region.label = make_printable(source.label);
    region.polygon = clamp_to_scan(source.polygon);
    for (const Cell& cell : cells) {
      const Region cell_region = make_cell_region(source, cell);
      add_region(cell_region);
      link_parent(cell_region);
      for (const std::string& line_id : cell.line_ids) cell_by_line_id_[line_id] = cell_region.id;
    }
  }

  /// Call it after all regions are added. Drops a link that would close a cycle.
  void link_parent(const Region& source) {
    const auto parent = source.parent.empty() ? region_indices_.end() : region_indices_.find(source.parent);
    if (parent == region_indices_.end()) return;
    const size_t index = region_indices_.at(source.id);
    std::optional<size_t> ancestor = parent->second;
    while (ancestor && *ancestor != index) ancestor = page_.regions[*ancestor].parent_index;
    if (!ancestor) page_.regions[index].parent_index = parent->second;
  }

  /// `input` is the reader's record of the line, or null.
  void add_line(Line source, const InputLine* input = nullptr) {
    ResolvedLine line(std::move(source));
    line.index = line_count_++;
    if (!line.has(&Line::review_status)) line.review_status = ReviewStatus::unchecked;
    if (const auto cell = cell_by_line_id_.find(line.id); cell != cell_by_line_id_.end()) line.region = cell->second;
    if (input) line.source_markup = Markup(input->markup);
    line.id = make_unique_id(line.id.empty() ? std::format("line_{}", ++unnamed_line_count_) : line.id, "line_");
    line.label = make_printable(line.label);
    line.text = make_printable(line.text);
    line.confidence = std::clamp(line.confidence, 0.0, 1.0);
    if (line.direction == Direction::automatic)
      line.direction = is_mostly_right_to_left({line.text}) ? Direction::rtl : Direction::ltr;
    line.polygon = clamp_to_scan(line.polygon);
    line.baseline =
        clamp_to_scan(input && !input->estimated_baseline.empty() ? input->estimated_baseline : line.baseline);
    Path content_points = line.baseline;
    for (Word& word : line.words) {
      word.text = make_printable(word.text);
      word.confidence = std::clamp(word.confidence, 0.0, 1.0);
      word.set_box(compute_bounds(word.box.size() == 4 ? clamp_to_scan(get_corners(word.get_box())) : Path()));
      content_points.append_range(get_corners(word.get_box()));
    }
    complete_outline(line, content_points);
    if (line.baseline.size() < 2) {
      const double y = std::floor((line.box.top + 3 * line.box.bottom) / 4.0);
      line.baseline = {{1.0 * line.box.left, y}, {1.0 * line.box.right, y}};
    }
    // A classifier gives no words.
    if (line.words.empty() && !line.text.empty()) {
      Word& word = line.words.emplace_back();
      word.text = line.text;
      word.confidence = line.confidence;
      word.set_box(line.box);
    }
    ResolvedRegion& region = get_or_add_region(line.region);
    line.region = region.id;
    region.lines.push_back(std::move(line));
  }

  /// Words get their ids last, so that they take none that a region or line has.
  void finish_regions() {
    for (ResolvedRegion& region : page_.regions) {
      Path content_points;
      for (ResolvedLine& line : region.lines) {
        content_points.append_range(line.polygon);
        for (size_t i = 0; i < line.words.size(); ++i)
          line.word_ids.push_back(make_unique_id(std::format("{}_w{}", line.id.substr(id_prefix_.size()), i + 1), ""));
      }
      complete_outline(region, content_points);
      if (!region.lines.empty() || region.element_name.empty()) region.element_name = "TextRegion";
    }
    collect_tables(page_.regions);
  }

 private:
  ResolvedRegion& get_or_add_region(const std::string& source_id) {
    const auto [entry, is_new] = region_indices_.emplace(source_id, page_.regions.size());
    if (is_new)
      page_.regions.emplace_back(Region()).id = make_unique_id(source_id.empty() ? "block" : source_id, "block_");
    return page_.regions[entry->second];
  }

  /// `fallback_prefix` goes before a `source_id` whose start is invalid or reserved.
  std::string make_unique_id(const std::string& source_id, const char* fallback_prefix) {
    std::u32string points = code_points(source_id);
    const auto is_invalid = [](char32_t point) {
      return !is_name_start(point) && !std::u32string_view(U"0123456789.-").contains(point);
    };
    std::ranges::replace_if(points, is_invalid, U'_');
    const bool has_valid_start = is_name_start(points[0]) && !source_id.starts_with("midad_");
    const std::string base = id_prefix_ + (has_valid_start ? "" : fallback_prefix) + utf8(points);
    std::string id = base;
    while (!ids_.insert(id).second) id = std::format("{}_{}", base, ++duplicate_number_);
    return id;
  }

  Path clamp_to_scan(Path path) const {
    for (Point& point : path) {
      point = {std::round(std::clamp(point.x, 0.0, page_.width - 1.0)),
               std::round(std::clamp(point.y, 0.0, page_.height - 1.0))};
    }
    return path;
  }

  /// The whole scan if `points` is empty.
  Box compute_bounds(const Path& points) const {
    if (points.empty()) return {0, 0, page_.width - 1, page_.height - 1};
    Box bounds;
    for (const Point& point : points) {
      const auto x = static_cast<int>(point.x), y = static_cast<int>(point.y);
      bounds.unite({x, y, x, y});
    }
    return bounds;
  }

  /// Sets the box of a line or region. Without a polygon of its own, it gets the bounds of `content_points`.
  void complete_outline(auto& element, const Path& content_points) const {
    const bool has_polygon = element.polygon.size() >= 3;
    element.box = compute_bounds(has_polygon ? element.polygon : content_points);
    if (!has_polygon) element.polygon = get_corners(element.box);
  }

  ResolvedPage& page_;
  std::string id_prefix_;
  std::set<std::string> ids_;
  std::map<std::string, size_t> region_indices_;        ///< By source id.
  std::map<std::string, std::string> cell_by_line_id_;  ///< The source id of the cell's region.
  int unnamed_line_count_ = 0, duplicate_number_ = 1;
  size_t line_count_ = 0;
};

/// The result for an undivided image, as a line.
Line make_single_line(const Page& page) {
  Line line;
  line.text = page.text;
  line.confidence = page.confidence;
  return line;
}

}  // namespace

void check_table_size(const Table& table) {
  constexpr int64_t max_position_count = 1'000'000;
  if (int64_t{table.row_count} * table.column_count > max_position_count) {
    throw Error(std::format("a table of {} rows and {} columns exceeds the limit of {} cells", table.row_count,
                            table.column_count, max_position_count),
                MIDAD_LIMIT_EXCEEDED);
  }
}

std::vector<std::vector<std::string>> get_cell_texts(const Table& table) {
  check_table_size(table);
  std::vector texts(static_cast<size_t>(table.row_count),
                    std::vector<std::string>(static_cast<size_t>(table.column_count)));
  for (const Cell& cell : table.cells) {
    // An imported file may have two cells at one position.
    std::string& text = texts[static_cast<size_t>(cell.row)][static_cast<size_t>(cell.column)];
    text += (text.empty() || cell.text.empty() ? "" : " ") + cell.text;
  }
  return texts;
}

Path get_corners(const Box& box) {
  const double left = box.left, top = box.top, right = box.right, bottom = box.bottom;
  return {{left, top}, {right, top}, {right, bottom}, {left, bottom}};
}

const InputLine* find_input_line(const Line& line, size_t index, const Document& document) {
  const bool has_input = !line.id.empty() && index < document.lines.size() && document.lines[index].id == line.id;
  return has_input ? &document.lines[index] : nullptr;
}

std::string format_points(const Path& points, char separator) {
  std::string text;
  for (const auto& [x, y] : points)
    text += (text.empty() ? "" : " ") + std::to_string(std::lround(x)) + separator + std::to_string(std::lround(y));
  return text;
}

std::string make_printable(std::string_view text) {
  std::u32string points = code_points(text);
  std::ranges::replace_if(
      points, [](char32_t point) { return point < 0x20 || point == 0xFFFE || point == 0xFFFF; }, U'\uFFFD');
  return utf8(points);
}

ResolvedPage::ResolvedPage(const Page& page, const Document& document, std::string_view id_prefix)
    : source_markup(document.markup) {
  if (!page.has(&Page::text)) throw Error("this format holds text, but the pipeline's output is not a reading");
  if (!document.scan) throw Error("this format needs the page's size, but the reader's document has no \"scan\"");
  const Image scan(document.scan);
  width = scan.width();
  height = scan.height();
  PageResolver resolver(*this, id_prefix);
  const std::vector<Region>& source_regions = page.has(&Page::regions) ? page.regions : document.regions;
  for (const Region& region : source_regions) resolver.add_region(region);
  for (const Region& region : source_regions) resolver.link_parent(region);
  for (size_t i = 0; i < page.lines.size(); ++i)
    resolver.add_line(page.lines[i], find_input_line(page.lines[i], i, document));
  for (size_t i = 0; i < page.fields.size(); ++i) {
    Line field(page.fields.items()[i]);
    field.id = page.fields.name(i);
    if (!field.text.empty()) resolver.add_line(std::move(field));
  }
  if (!page.has(&Page::lines) && !page.fields) resolver.add_line(make_single_line(page));
  resolver.finish_regions();
}

}  // namespace midad
