// Loads the ONNX file that a stage's "model" parameter names, as one self-contained file.
#pragma once

#include <midad/file_loader.h>

#include <midad/value.hpp>

namespace midad::onnx {

/// `location` is a path relative to `directory`, or hf://OWNER/NAME/FILE. External weights are embedded. Returns
/// nothing if the host can read the file itself.
Value load_model_file(std::string_view parameter, const char* directory, std::string_view location);

struct __attribute__((visibility("hidden"))) ModelFileExtension {
  static constexpr auto id = MIDAD_FILE_LOADER_EXTENSION;
  template <class Stage>
  static constexpr midad_file_loader table{
      sizeof(midad_file_loader), [](void*, const char* parameter, const char* directory, const char* location) {
        return catching([&] { return load_model_file(parameter, directory, location); }).detach();
      }};
};

}  // namespace midad::onnx
