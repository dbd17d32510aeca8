// The interface of a CTC recogniser in an ONNX file: how lines are scaled, and what its classes mean.
#pragma once

#include "lib/nn/model/recognizer.hpp"
#include "lib/nn/onnx/import.hpp"

namespace midad::onnx {

struct LineModel {
  static constexpr int max_width = 32000;
  enum class BlankIndex { first, last };
  enum class OutputKind { logits, probabilities };

  File file, alphabet_file;
  bool has_space = false;
  BlankIndex blank_index = BlankIndex::first;
  int height = 48, min_width = 16;
  double black = 1, white = 0;
  OutputKind output_kind = OutputKind::logits;
  Direction direction = Direction::ltr;

  // `read_interface` sets these.
  int channel_count = 1, fixed_width = 0;
  std::vector<std::string> symbols;

  void declare(Params& p);
  /// Throws if `file` is not set.
  std::string_view get_content() const;
  /// `get_metadata` returns an empty text for a missing key.
  void read_interface(const neural::Integers& input_shape, const std::function<std::string(const char*)>& get_metadata);
  void check_class_count(size_t class_count) const;
  /// Scales a line to `height`, and to at most `fixed_width`. It is not padded.
  Image resize_line(const Image& line) const;

  /// Reads the interface, and loads the network into `recognizer`. This object must outlive it.
  void import_network(neural::Recognizer& recognizer, neural::RecognizerSettings settings);
};

}  // namespace midad::onnx
