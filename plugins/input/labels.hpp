// Reads an image's ground truth from the files next to it.
#pragma once

#include <filesystem>
#include <midad/value.hpp>

namespace midad {

/// The text of NAME.gt.txt, or the postcode in IFN/ENIT's ../tru/NAME.tru, or nothing.
Value read_adjacent_label(const std::filesystem::path& image);

/// Whether `directory` is IFN/ENIT's tif/ or bmp/, with a tru/ beside it.
bool is_ifn_enit(const std::filesystem::path& directory);

}  // namespace midad
