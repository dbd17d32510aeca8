// The files that the `scans` reader has paired with a page.
#pragma once

#include <midad/record_view.hpp>

namespace midad {

/// The reader's own fields of a `PageEntry`. The last three are set for an image in a directory without labels.
struct ScanSources : RecordView<ScanSources> {
  std::string layout, image;
  std::string manifest, plain_text_file, directory_label;

  ScanSources() = default;
  explicit ScanSources(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("layout", &ScanSources::layout);
    visit("image", &ScanSources::image);
    visit("manifest", &ScanSources::manifest);
    visit("plain_text", &ScanSources::plain_text_file);
    visit("class", &ScanSources::directory_label);
  }
};

}  // namespace midad
