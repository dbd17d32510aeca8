// Corrects a table's area with what the table as a whole shows.
#pragma once

#include "structure/columns.hpp"

namespace midad::structure {

/// Removes rows of dirt, and the titles above a ruled table and the notes below it.
void trim_rows(TableArea& area, double line_height);

/// In a table of evenly spaced columns, divides a column of several times the usual width. The remains of a worn rule
/// fuse its cells.
void split_fused_columns(TableArea& area, double line_height);

}  // namespace midad::structure
