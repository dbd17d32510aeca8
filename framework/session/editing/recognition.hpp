// Reads scans and single lines with a page pipeline. Call these functions within a RunContext.
#pragma once

#include <midad/document.hpp>

#include "pipeline/pipeline.hpp"
#include "session/editing/collection.hpp"

namespace midad {

/// A layout with the images of its lines.
struct LoadedLayout {
  /// Throws if the scan has no layout.
  explicit LoadedLayout(const Scan& scan);

  /// Converts a word's box from the scan's pixels to the layout's unit, or back.
  Word to_layout_unit(const Word& word) const { return scale_box(word, 1 / scale.x, 1 / scale.y); }
  Word to_pixels(const Word& word) const { return scale_box(word, scale.x, scale.y); }

  Entry entry;
  EditableLayout layout;
  Document document;  ///< Its lines are those of `layout`.
  Point scale{1, 1};  ///< Pixels for each unit of the layout.

 private:
  static Word scale_box(Word word, double x_factor, double y_factor);
};

/// The stages of a page pipeline that lead from the images of lines to their readings.
class LineRecognizer {
 public:
  /// Throws if `pipeline`, which must outlive this, has no such stages.
  explicit LineRecognizer(const Pipeline& pipeline);

  /// For each of the lines at `indices`, its reading, or nothing if it cannot be read.
  std::vector<std::optional<Reading>> read_lines(const LoadedLayout& page, std::span<const size_t> indices) const;
  /// The --set arguments that make its decoders list `count` candidates.
  std::vector<std::string> make_candidate_settings(int count) const;

 private:
  const Pipeline& pipeline_;
  Slot image_slot_ = 0;
  std::vector<Slot> slots_;  ///< The last gives the readings.
};

/// Reads the scan and writes its layout, unless it has one. No existing file is replaced.
void create_layout(Collection& collection, const Pipeline& pipeline, Scan& scan);

/// Replaces the text of the lines that are `is_recognizable`, both before and after they are read. If there are
/// `line_ids`, only those are read.
void recognize_lines(const Pipeline& pipeline, Scan& scan, const std::vector<std::string>& line_ids = {});

}  // namespace midad
