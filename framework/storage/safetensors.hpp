// Serialises a record as a safetensors file. Each field is a JSON text in the metadata, in which {"$tensor": NAME}
// refers to a tensor of the file.
#pragma once

#include <midad/value.hpp>

namespace midad {

std::string to_safetensors(const Value& record);
/// Checks every size and offset before it allocates.
Value from_safetensors(std::string_view bytes);
/// Checks the first bytes, which include zeros and so never match a text file.
bool has_safetensors_header(std::string_view bytes);

}  // namespace midad
