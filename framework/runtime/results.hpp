// Builds a page's row, which is the Page that writers receive, and logs its failures.
#pragma once

#include "runtime/flow.hpp"

namespace midad {

Value make_row(const Pipeline& pipeline, const PageResult& page);

/// Whether the last slot of `item` holds text: by its type, or because its lines have some.
bool has_text_result(const Pipeline& pipeline, const Item& item);

/// A reading, or lists of them, as one reading. Texts are joined by newlines, and nothing or an error is empty.
/// The confidence of a list is the mean over its words; a line without `words` counts as one word.
Reading join_readings(const Value& readings);
/// The text of a reading that is not rejected; otherwise, or for any other kind of value, an empty text.
std::string get_accepted_text(const Value& reading);

void log_failure(const std::string& input_name, std::string_view cause);
/// Logs the page's load error, and the errors in its items' last values. Returns their number.
size_t log_failures(const PageResult& page);

}  // namespace midad
