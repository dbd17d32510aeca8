#include "storage/files.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <cstring>
#include <format>
#include <fstream>
#include <midad/value.hpp>

#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {

std::optional<FileStatus> get_file_status(const fs::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  const auto to_nanoseconds = [](const timespec& time) {
    return static_cast<uint64_t>(std::max<time_t>(time.tv_sec, 0)) * 1'000'000'000 +
           static_cast<uint64_t>(time.tv_nsec);
  };
  return FileStatus{combine_hashes(status.st_dev, status.st_ino), static_cast<uint64_t>(status.st_size),
                    to_nanoseconds(status.st_mtim), to_nanoseconds(status.st_ctim)};
}

bool is_same_file(const fs::path& first, const fs::path& second) {
  std::error_code error_code;
  return fs::equivalent(first, second, error_code);
}

std::string read_file(const fs::path& path, size_t max_bytes) {
  std::error_code error_code;
  const auto size = fs::file_size(path, error_code);
  if (error_code) throw Error(std::format("cannot read {}: {}", path.string(), error_code.message()));
  if (size > max_bytes)
    throw Error(std::format("{} is larger than the limit of {} MB", path.string(), max_bytes >> 20),
                MIDAD_LIMIT_EXCEEDED);
  std::string bytes(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(bytes.data(), static_cast<std::streamsize>(size))) {
    throw Error(std::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  }
  return bytes;
}

int open_exclusively(const fs::path& path) {
  std::error_code ignored_error;
  fs::create_directories(path.parent_path(), ignored_error);
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) throw Error(std::format("cannot write {}: {}", path.string(), std::strerror(errno)));
  // Some network file systems have no locks, so only EWOULDBLOCK is a conflict.
  const bool is_locked_by_other = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  // The previous holder may have renamed or deleted the file between `open` and `flock`.
  struct stat descriptor_status{}, path_status{};
  if (is_locked_by_other || fstat(descriptor, &descriptor_status) != 0 || stat(path.c_str(), &path_status) != 0 ||
      descriptor_status.st_ino != path_status.st_ino) {
    close(descriptor);
    throw Error(std::format("another run is writing {}", path.string()));
  }
  return descriptor;
}

fs::path OutputFile::make_partial_path(const fs::path& path) {
  if (path.empty() || (fs::exists(path) && !fs::is_regular_file(path))) return {};
  const fs::path resolved_path = fs::exists(path) ? fs::canonical(path) : path;
  return resolved_path.parent_path() / std::format(".{}.part", resolved_path.filename().string());
}

OutputFile::OutputFile(const fs::path& path, size_t resume_offset)
    : path_(path), partial_path_(make_partial_path(path)), is_preserved_(resume_offset > 0) {
  if (path.empty()) return;
  if (partial_path_.empty()) {
    file_ = std::fopen(path.c_str(), "wb");
  } else {
    if (fs::exists(path)) path_ = fs::canonical(path);  // Renaming onto a link would replace the link.
    const int descriptor = open_exclusively(partial_path_);
    file_ = ftruncate(descriptor, static_cast<off_t>(resume_offset)) == 0 ? fdopen(descriptor, "ab") : nullptr;
    if (!file_) close(descriptor);
  }
  check_success(file_ != nullptr);
}

OutputFile::~OutputFile() {
  if (!partial_path_.empty() && !is_preserved_) std::remove(partial_path_.c_str());
  if (file_ && file_ != stdout) std::fclose(file_);
}

size_t OutputFile::preserve_partial_file() {
  flush();
  is_preserved_ = true;
  return static_cast<size_t>(lseek(fileno(file_), 0, SEEK_END));
}

void OutputFile::check_success(bool is_success) const {
  if (is_success) return;
  throw Error(
      std::format("cannot write {}: {}", path_.empty() ? "to standard output" : path_.string(), std::strerror(errno)));
}

void OutputFile::write(std::string_view bytes) {
  if (callback_) return callback_(bytes);
  check_success(std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size());
}

void OutputFile::flush() { check_success(callback_ || std::fflush(file_) == 0); }

void OutputFile::commit(bool is_durable) {
  flush();
  if (partial_path_.empty()) return;
  if (is_durable) check_success(fsync(fileno(file_)) == 0);
  // Closing a duplicate reports delayed write errors, and keeps the lock until the file has its final name.
  check_success(close(dup(fileno(file_))) == 0);
  check_success(std::rename(partial_path_.c_str(), path_.c_str()) == 0);
  std::fclose(std::exchange(file_, nullptr));
  partial_path_.clear();
}

void write_file(const fs::path& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit(true);
}

}  // namespace midad
