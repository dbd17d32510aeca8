// Buffered access to standard input, as a list of paths or as the content of one file.
#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>

namespace midad {

class StandardInput {
 public:
  /// Waits for the first line. Returns all bytes that have arrived, and consumes none.
  std::string_view peek_bytes();
  /// Throws if there are more than `max_bytes`.
  std::string read_content(size_t max_bytes);

  /// Ends the input, without reading the rest.
  void discard_input();

  /// Whether `read_path` would return without waiting.
  bool is_path_ready();
  /// The next line that is not blank, without surrounding spaces unless the file's name has them.
  std::optional<std::filesystem::path> read_path();

  /// Copies the input to a temporary file, so that `rewind_list` works. Call it before `read_path`.
  void spool_list();
  void rewind_list();

 private:
  void fill_buffer();
  /// The end of the first line that is not blank, or npos.
  size_t find_line_end() const;

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> spool_file_{nullptr, std::fclose};
  int descriptor_ = 0;
  std::string buffer_;
  size_t offset_ = 0;  ///< Of the first unconsumed byte in `buffer_`.
  bool is_at_end_ = false;
};

}  // namespace midad
