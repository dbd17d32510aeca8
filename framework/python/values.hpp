// Conversions between values and Python objects. Arrays are shared without a copy. Every function requires the GIL.
#pragma once

#include <pybind11/pybind11.h>

#include <midad/value.hpp>

namespace midad {

/// A record becomes a dict, and a tensor a read-only array.
pybind11::object convert_to_python(const Value& value);

/// An array is borrowed if nothing else refers to it, and otherwise copied. A new 2-D tensor covers the same part of
/// the scan as `source_image`, if that is a 2-D tensor. An exception instance becomes an error.
Value convert_from_python(pybind11::handle object, const Value& source_image = {});

/// Frees the borrowed arrays whose values have been released. Releasing never waits for the GIL.
void free_released_arrays();

/// Replaces bytes that are not UTF-8.
pybind11::object decode_text(std::string_view text);

}  // namespace midad
