// Removes the metadata of a JPEG file.
#pragma once

#include <optional>
#include <string>

namespace midad {

/// The JPEG file without EXIF, XMP, IPTC, ICC, comments, thumbnails and trailing data. The compressed data is
/// unchanged. Nothing if the file is malformed, or uses a process that DCTDecode lacks, such as arithmetic coding.
std::optional<std::string> strip_jpeg_metadata(std::string_view jpeg);

}  // namespace midad
