// The result of aligning a page's transcription to its lines.
#pragma once

#include <midad/document.hpp>

namespace midad {

/// `train` and `align` use the stage that returns this type. It takes the page's `Image`, the recognised `Page` and the
/// transcription, and its parameter "pipeline" names the default page pipeline.
struct Alignment : RecordView<Alignment> {
  static constexpr auto type = "alignment";
  std::vector<Line> lines;    ///< Those that match, with the transcription's text and an `id`.
  std::vector<Value> images;  ///< The `Image` of each of `lines`, or an error.
  size_t character_count = 0, aligned_character_count = 0;  ///< Of the transcription, without spaces.

  Alignment() = default;
  explicit Alignment(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("lines", &Alignment::lines, required_field);
    visit("images", &Alignment::images, required_field);
    visit("characters", &Alignment::character_count, required_field);
    visit("aligned_characters", &Alignment::aligned_character_count, required_field);
  }
};

}  // namespace midad
