// Checks a user's changes against the current state of their lines.
#pragma once

#include "session/editing/scan.hpp"

namespace midad {

struct LineEdit {
  LineChange change;
  std::optional<EditableLine> expected_line;  ///< As the user last saw it; nothing for a new line.
  std::optional<std::string> expected_previous_id;
};

bool has_same_geometry(const EditableLine& first, const EditableLine& second);

/// The changes to apply to `layout`. Throws ConflictError if one would overwrite another person's or program's. A new
/// reading of an unchecked line is no conflict, and an edit that is in the file already is left out.
std::vector<LineChange> resolve_edits(const EditableLayout& layout, const std::vector<LineEdit>& edits);

}  // namespace midad
