#include "session/editing/line_edits.hpp"

#include <ranges>

namespace midad {
namespace {

bool has_same_fields(const EditableLine& first, const EditableLine& second) {
  return first.text == second.text && first.review_status == second.review_status && has_same_geometry(first, second);
}

bool is_based_on(const LineEdit& edit, const EditableLine& current) {
  if (!edit.expected_line) return false;
  const EditableLine& expected = *edit.expected_line;
  const bool was_read_again = current.review_status == ReviewStatus::unchecked && is_recognizable(expected) &&
                              has_same_geometry(current, expected) && current.text != expected.text;
  const bool replaces_source = edit.change.is_deletion || !edit.change.line.source.empty();
  return was_read_again ||
         (has_same_fields(current, expected) && (!replaces_source || current.source == expected.source));
}

}  // namespace

bool has_same_geometry(const EditableLine& first, const EditableLine& second) {
  const auto is_same_point = [](const Point& a, const Point& b) { return a.x == b.x && a.y == b.y; };
  return std::ranges::equal(first.baseline, second.baseline, is_same_point) &&
         std::ranges::equal(first.polygon, second.polygon, is_same_point);
}

std::vector<LineChange> resolve_edits(const EditableLayout& layout, const std::vector<LineEdit>& edits) {
  const auto make_conflict = [] { return ConflictError("the line was changed in another tab or program"); };
  auto order = layout.lines | std::views::transform(&EditableLine::id) | std::ranges::to<std::vector>();
  std::vector<LineChange> changes;
  for (const LineEdit& edit : edits) {
    const LineChange& change = edit.change;
    const std::string& id = change.line.id;
    const auto current = std::ranges::find(layout.lines, id, &EditableLine::id);
    const bool exists = current != layout.lines.end(), is_placed = change.has(&LineChange::previous_id);
    if (!exists && change.is_deletion) continue;
    if (exists ? !is_based_on(edit, *current) : edit.expected_line.has_value()) {
      // A client repeats a request whose answer was lost.
      if (exists && !change.is_deletion && !is_placed && has_same_fields(*current, change.line)) continue;
      throw make_conflict();
    }
    changes.push_back(change);
    if (!is_placed && !change.is_deletion) continue;

    if (const auto position = std::ranges::find(order, id); position != order.end()) {
      const std::string previous_id = position == order.begin() ? "" : *std::prev(position);
      if (is_placed && edit.expected_previous_id.value_or(previous_id) != previous_id) throw make_conflict();
      order.erase(position);
    }
    if (change.is_deletion) continue;
    const auto previous = std::ranges::find(order, change.previous_id);
    if (previous == order.end() && !change.previous_id.empty()) throw make_conflict();
    order.insert(previous == order.end() ? order.begin() : std::next(previous), id);
  }
  return changes;
}

}  // namespace midad
