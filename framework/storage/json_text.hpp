// Values as JSON text. Only this file of the host depends on the JSON library.
#pragma once

#include <filesystem>
#include <functional>
#include <midad/value.hpp>

namespace midad {

/// Replaces a tensor, at `path` in the tree, by a value that JSON can represent.
using TensorWriter = std::function<Value(const Value& tensor, const std::string& path)>;
/// Returns the tensor for the name in a {"$tensor": name} object.
using TensorReader = std::function<Value(const std::string& name)>;

/// Allows a byte order mark and comments. Throws with the line and column.
Value parse_json(std::string_view text, const TensorReader& read_tensor = {});
/// For hand-edited files: checks the encoding, and removes invisible formatting characters.
Value read_json(const std::filesystem::path& path);
std::string format_json(const Value& value, int indent = -1, const TensorWriter& write_tensor = {});

}  // namespace midad
