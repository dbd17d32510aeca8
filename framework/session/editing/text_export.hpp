// Writes the text that the layouts hold, without reading them again, in any output format.
#pragma once

#include "session/editing/collection.hpp"

namespace midad {

struct TextExport {
  std::vector<std::filesystem::path> files;  ///< Relative to the output directory.
  size_t omitted_scan_count = 0;             ///< Those without a layout.
};

/// A format that holds several pages gets one file called `stem`. Links to images are those of files that lie in the
/// collection's directory. Call it within a RunContext.
TextExport export_text(const Collection& collection, const ScanList& scans, const std::string& format,
                       const std::string& stem, const std::filesystem::path& output_directory);

}  // namespace midad
