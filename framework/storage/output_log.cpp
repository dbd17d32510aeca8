#include "storage/output_log.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <format>
#include <fstream>

#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

// A line holds the hash of the file's name and the fields of its OutputRecord, each as 16 hex digits and a space.
using Fields = std::array<uint64_t, sizeof(OutputRecord) / sizeof(uint64_t)>;
constexpr size_t field_width = 17, line_width = (1 + Fields().size()) * field_width;

/// In a shared directory such as /tmp the log may belong to another user, so each further user gets their own.
fs::path get_log_path(const fs::path& directory) {
  const fs::path path = directory / ".midad-outputs";
  const bool is_denied = access(path.c_str(), R_OK | W_OK) != 0 && errno == EACCES;
  return is_denied ? fs::path(std::format("{}-{}", path.string(), getuid())) : path;
}

}  // namespace

OutputLog::OutputLog(const fs::path& directory) : path_(get_log_path(directory)) {}

void OutputLog::append_record(const fs::path& output, const OutputRecord& record) {
  std::string line = std::format("{:016x} ", hash_bytes(output.filename().native()));
  for (const uint64_t field : std::bit_cast<Fields>(record))
    std::format_to(std::back_inserter(line), "{:016x} ", field);
  line += '\n';
  const fs::path path = get_log_path(output.parent_path());
  constexpr int flags = O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW;
  // Linux refuses O_CREAT on another user's file in a sticky directory, even if that file is writable.
  int descriptor = open(path.c_str(), flags);
  if (descriptor < 0) descriptor = open(path.c_str(), flags | O_CREAT, 0666);
  if (descriptor < 0) throw Error(std::format("cannot write {}: {}", path.string(), std::strerror(errno)));
  flock(descriptor, LOCK_EX);  // O_APPEND alone is not atomic on NFS.
  errno = ENOSPC;              // A short write sets no errno.
  const bool is_written = write(descriptor, line.data(), line.size()) == std::ssize(line);
  if (close(descriptor) != 0 || !is_written)
    throw Error(std::format("cannot write {}: {}", path.string(), std::strerror(errno)));
}

void OutputLog::read_new_records() {
  std::error_code error_code;
  if (fs::file_size(path_, error_code) <= parsed_bytes_ || error_code) return;
  std::ifstream stream(path_, std::ios::binary);
  stream.seekg(static_cast<std::streamoff>(parsed_bytes_));
  for (std::string line; std::getline(stream, line) && !stream.eof();) {
    parsed_bytes_ += line.size() + 1;
    if (line.size() < line_width) continue;
    // A partial write on a full disk leaves a prefix before the next record.
    const char* position = line.data() + line.size() - line_width;
    const auto parse_field = [&](uint64_t& field) {
      const char* end = std::from_chars(position, position + field_width, field, 16).ptr;
      position += field_width;
      return end + 1 == position;
    };
    uint64_t name = 0;
    Fields fields{};
    if (!parse_field(name) || !std::ranges::all_of(fields, parse_field)) continue;
    const OutputRecord& record = records_[name].emplace_back(std::bit_cast<OutputRecord>(fields));
    start_time_ = std::min(start_time_, record.modified_time);
  }
}

std::vector<OutputRecord> OutputLog::find_records(const fs::path& file_name) {
  read_new_records();
  const auto found = records_.find(hash_bytes(file_name.native()));
  return found == records_.end() ? std::vector<OutputRecord>() : found->second;
}

}  // namespace midad
