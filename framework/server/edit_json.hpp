// The JSON that the correction page exchanges with the server.
#pragma once

#include "session/editing/editor.hpp"
#include "session/editing/line_edits.hpp"

namespace midad {

std::string format_version(const LayoutSnapshot& snapshot);
Value describe_layout(const LayoutSnapshot& snapshot);
Value describe_summary(const ScanSummary& summary);
Value describe_status(const EditorStatus& status, const ScanList& scans);

/// Throws for a value of the wrong type, and past the limits of a request.
std::vector<LineEdit> parse_line_edits(const Value& changes);

}  // namespace midad
