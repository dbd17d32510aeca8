// A model in ONNX Runtime, whose library is loaded on first use.
#pragma once

#include <memory>
#include <midad/types.hpp>

namespace midad::onnx {

class Session {
 public:
  virtual ~Session() = default;

  /// Of the first input. A dynamic size is negative.
  virtual std::vector<int64_t> get_input_shape() const = 0;
  /// Empty if the model has no such key.
  virtual std::string get_metadata(const char* key) const = 0;
  /// The first output for a batch of one, with a row for each frame. Thread-safe, and starts no threads.
  virtual Grid<float> run(std::span<float> input, std::span<const int64_t> shape) const = 0;
};

/// Throws, with installation advice, if ONNX Runtime is missing.
std::unique_ptr<Session> open_session(std::string_view model, bool uses_cuda);

}  // namespace midad::onnx
