// Implicit conversions among the types that carry text: reading, line and page.
#pragma once

#include <midad/document.hpp>

namespace midad {

/// The fields of `input_line` that its results inherit: its id, geometry and unknown fields.
Record get_inherited_fields(const InputLine& input_line);

/// Combines `fields`, the `place` of `reading` and `reading` itself; each overrides the previous ones.
Record merge_reading(Record fields, const Value& reading);

/// Converts each record in `value`, which may be nested in lists, from `source_type` to `target_type`. A page becomes a
/// list. Errors and nothing pass through, and a record that cannot be converted becomes an error. A reading that
/// becomes a line inherits the fields of `input_line`, which may be null.
Value convert_text_value(const Value& value, std::string_view source_type, std::string_view target_type,
                         const InputLine* input_line);

}  // namespace midad
