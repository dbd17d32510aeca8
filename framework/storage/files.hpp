// Bounded reads and atomic writes of files. Every failure throws with the file's path and the cause.
#pragma once

#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace midad {

struct FileStatus {
  uint64_t id = 0;  ///< Hash of the device and inode.
  uint64_t size = 0;
  uint64_t modified_time = 0, changed_time = 0;  ///< mtime and ctime, in nanoseconds since 1970.
};

/// Follows symbolic links. Nothing unless `path` is a regular file.
std::optional<FileStatus> get_file_status(const std::filesystem::path& path);

/// Whether both paths exist, and name one file or directory.
bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second);

std::string read_file(const std::filesystem::path& path, size_t max_bytes);

using WriteCallback = std::function<void(std::string_view bytes)>;

/// Writes a partial file beside `path` and renames it on `commit`, so that a crash or a full disk preserves the old
/// file. Standard output (an empty path), devices and pipes are written directly.
class OutputFile {
 public:
  /// Appends after the first `resume_offset` bytes of an existing partial file.
  explicit OutputFile(const std::filesystem::path& path, size_t resume_offset = 0);
  /// Passes all bytes to `callback`, and creates no file.
  explicit OutputFile(WriteCallback callback) : file_(nullptr), callback_(std::move(callback)) {}
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  void flush();
  /// Flushes, and preserves the partial file even if it is never committed. Returns its size.
  size_t preserve_partial_file();
  /// Undoes `preserve_partial_file`.
  void discard_partial_file() { is_preserved_ = false; }
  /// `is_durable` adds an fsync, which protects against a power failure.
  void commit(bool is_durable = false);

  /// The file that `commit` replaces, with symbolic links resolved.
  const std::filesystem::path& get_path() const { return path_; }
  /// Empty if the output is written directly.
  const std::filesystem::path& get_partial_path() const { return partial_path_; }

  /// A hidden name beside `path`; empty if `path` is written directly.
  static std::filesystem::path make_partial_path(const std::filesystem::path& path);

 private:
  void check_success(bool is_success) const;

  std::filesystem::path path_, partial_path_;
  std::FILE* file_ = stdout;
  WriteCallback callback_;
  bool is_preserved_ = false;
};

/// Opens or creates a file, with its parent directories, and locks it until it is closed. Throws if another process has
/// the lock.
int open_exclusively(const std::filesystem::path& path);

/// Atomic and durable. An empty `path` means standard output.
void write_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace midad
