#include "lib/page_export/region_markup.hpp"

#include <format>

namespace midad {
namespace {

/// The values of PAGE's TextTypeSimpleType that have a `RegionType`.
constexpr auto text_types =
    std::to_array<std::pair<RegionType, std::string_view>>({{RegionType::paragraph, "paragraph"},
                                                            {RegionType::heading, "heading"},
                                                            {RegionType::margin_note, "marginalia"},
                                                            {RegionType::header, "header"},
                                                            {RegionType::footer, "footer"}});

/// The attributes of PAGE's TableCellRole.
struct CellRole : RecordView<CellRole> {
  int row = 0, column = 0, row_span = 0, column_span = 0;  ///< An absent span is 1.

  CellRole() = default;
  explicit CellRole(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("rowIndex", &CellRole::row, required_field);
    visit("columnIndex", &CellRole::column, required_field);
    visit("rowSpan", &CellRole::row_span);
    visit("colSpan", &CellRole::column_span);
  }
};

Cell make_cell(const ResolvedRegion& region) {
  // Keeps the sums of indices and spans from overflowing.
  constexpr int max_index = 1 << 24;
  const CellRole role(region.source_markup.cell_role);
  Cell cell;
  cell.row = std::clamp(role.row, 0, max_index);
  cell.column = std::clamp(role.column, 0, max_index);
  cell.row_span = std::clamp(role.row_span, 1, max_index);
  cell.column_span = std::clamp(role.column_span, 1, max_index);
  for (const ResolvedLine& line : region.lines)
    cell.text += (cell.text.empty() || line.text.empty() ? "" : " ") + line.text;
  return cell;
}

}  // namespace

void complete_region_type(Region& region) {
  if (region.type == RegionType::unknown) {
    for (const auto& [type, label] : text_types) {
      if (region.label == label) region.type = type;
    }
    if (region.element_name == "TableRegion") region.type = RegionType::table;
    if (region.element_name == "ImageRegion") region.type = RegionType::picture;
    return;
  }
  if (region.markup) return;
  Record attributes;
  for (const auto& [type, label] : text_types) {
    if (region.type != type) continue;
    attributes.set("type", label);
    if (region.label.empty()) region.label = label;
  }
  if (region.type == RegionType::picture) region.element_name = "ImageRegion";
  if (region.type == RegionType::table) {
    region.element_name = "TableRegion";
    attributes.set("rows", std::to_string(region.table.row_count))
        .set("columns", std::to_string(region.table.column_count));
  }
  if (region.direction == Direction::rtl)
    attributes.set("readingDirection", "right-to-left").set("BASEDIRECTION", "rtl");
  region.markup = Markup().set(&Markup::attributes, attributes);
}

Region make_cell_region(const Region& table_region, const Cell& cell) {
  CellRole role;
  role.row = cell.row;
  role.column = cell.column;
  if (cell.row_span > 1) role.row_span = cell.row_span;
  if (cell.column_span > 1) role.column_span = cell.column_span;
  Region region;
  region.id = std::format("{}_r{}_c{}", table_region.id, cell.row, cell.column);
  region.parent = table_region.id;
  region.polygon = cell.polygon;
  region.markup = Markup().set(&Markup::cell_role, role);
  return region;
}

void collect_tables(std::vector<ResolvedRegion>& regions) {
  std::vector<std::pair<Cell, size_t>> cells;
  for (size_t i = 0; i < regions.size(); ++i) {
    regions[i].table = {};
    const auto parent = regions[i].parent_index;
    if (parent && regions[i].source_markup.cell_role && regions[*parent].type == RegionType::table &&
        !regions[*parent].source_markup.cell_role)
      cells.emplace_back(make_cell(regions[i]), i);
  }
  std::ranges::stable_sort(cells, {}, [](const auto& entry) { return std::pair(entry.first.row, entry.first.column); });
  for (auto& [cell, index] : cells) {
    ResolvedRegion& parent = regions[regions[index].parent_index.value()];
    Table& table = parent.table;
    table.row_count = std::max(table.row_count, cell.row + cell.row_span);
    table.column_count = std::max(table.column_count, cell.column + cell.column_span);
    table.cells.push_back(std::move(cell));
    parent.cell_region_indices.push_back(index);
    regions[index].is_cell = true;
  }
}

}  // namespace midad
