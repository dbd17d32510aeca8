// Converts between the types and tables of the document model and their PAGE markup.
#pragma once

#include "lib/page_export/resolved_page.hpp"

namespace midad {

/// Gives a typed region its `label`, `element_name` and `markup`, and an imported one its `type`.
void complete_region_type(Region& region);

/// The region that stands for one cell of `table_region`.
Region make_cell_region(const Region& table_region, const Cell& cell);

/// Rebuilds the `table` of each table region from the regions in it that have a cell role.
void collect_tables(std::vector<ResolvedRegion>& regions);

}  // namespace midad
