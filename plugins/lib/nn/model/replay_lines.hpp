// General lines that a model stores, so that fine-tuning on a narrow set does not make it forget the rest.
#pragma once

#include <midad/random.hpp>
#include <midad/types.hpp>

namespace midad::neural {

class ReplayLines {
 public:
  ReplayLines() = default;
  /// `stored` has "labels" in logical order, "widths", and "pixels": a row for each image column, with two 4-bit grey
  /// levels in a byte, the upper pixel in the low bits. Throws if the sizes disagree with each other or with `height`.
  ReplayLines(const Value& stored, int height);

  const Value& get_stored() const { return stored_; }
  const std::vector<std::string>& get_labels() const { return labels_; }
  /// The line at a random width and contrast.
  Image make_image(size_t index, Random random) const;

 private:
  Value stored_;
  int height_ = 0;
  std::vector<std::string> labels_;
  std::vector<int> column_offsets_;  ///< One more than there are lines.
};

}  // namespace midad::neural
