// Loads one page, with its lines and their ground truth, as a `Document`.
#pragma once

#include <filesystem>
#include <midad/document.hpp>
#include <midad/io.hpp>

#include "input/layout_file.hpp"
#include "lib/image_io/image_file.hpp"

namespace midad {

/// The whole image as one line.
Document make_image_document(const DecodedImage& decoded);

/// The same for a page of `file`. With a `label`, a decoding error becomes the line's image, so that the line still
/// counts in a score.
Document load_image_document(const std::filesystem::path& file, int page_number, const Value& label);

/// The page of `file` that `layout` describes. An empty `file` is reported as missing.
DecodedImage read_layout_image(const Layout& layout, const std::filesystem::path& file, bool keeps_colour);

/// The lines of an ALTO or PAGE file; nullopt for XML of another kind. If `image` is empty, the image that the file
/// names is used.
std::optional<Document> load_layout_document(const std::filesystem::path& xml, const std::filesystem::path& image,
                                             const OpenRequest& options);

}  // namespace midad
