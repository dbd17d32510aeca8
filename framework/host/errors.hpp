// Adds locations to errors, and preserves their codes.
#pragma once

#include <midad/value.hpp>

namespace midad {

/// An error whose message starts with its location.
struct LocatedError : Error {
  using Error::Error;
};

/// The code of an Error. Other exceptions come from the file system or from parsers, and count as bad input.
inline midad_error_code get_error_code(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const Error*>(&exception)) return error->code;
  return dynamic_cast<const std::bad_alloc*>(&exception) ? MIDAD_LIMIT_EXCEEDED : MIDAD_BAD_INPUT;
}

/// Calls `function`, and prefixes `location` to an error that has no location yet.
template <class Function>
auto call_with_location(const std::string& location, const Function& function) {
  try {
    return function();
  } catch (const LocatedError&) {
    throw;
  } catch (const std::exception& exception) {
    throw LocatedError(location + ": " + exception.what(), get_error_code(exception));
  }
}

inline Value prefix_error(std::string_view location, const Value& error) {
  return Value::error(std::string(location).append(": ").append(error.text()), error.get_error_code());
}

}  // namespace midad
