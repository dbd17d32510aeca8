// Streams an uncompressed ZIP archive.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace midad {

class ZipWriter {
 public:
  /// The format's limits without its 64-bit extension.
  static constexpr size_t max_file_count = 0xFFFE, max_bytes = size_t{4000} << 20;

  explicit ZipWriter(std::function<void(std::string_view)> write_bytes) : write_bytes_(std::move(write_bytes)) {}

  void add_file(std::string_view name, std::string_view content);
  void finish_archive();

 private:
  std::function<void(std::string_view)> write_bytes_;
  std::string central_directory_;
  size_t file_count_ = 0, offset_ = 0;
};

}  // namespace midad
