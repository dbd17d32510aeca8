#include "runtime/standard_input.hpp"

#include <poll.h>
#include <unistd.h>
#include <array>
#include <cstring>
#include <format>
#include <midad/value.hpp>
#include <utility>

namespace fs = std::filesystem;

namespace midad {
namespace {
/// A longer line is not a path, and is split.
constexpr size_t max_line_bytes = 1 << 16;
}  // namespace

void StandardInput::fill_buffer() {
  buffer_.erase(0, std::exchange(offset_, 0));
  std::array<char, 1 << 16> chunk;
  ssize_t byte_count = 0;
  while ((byte_count = read(descriptor_, chunk.data(), chunk.size())) < 0 && (errno == EINTR || errno == EAGAIN)) {
    pollfd entry{descriptor_, POLLIN, 0};
    poll(&entry, 1, -1);
  }
  is_at_end_ = byte_count <= 0;
  if (byte_count < 0) throw Error(std::format("cannot read standard input: {}", std::strerror(errno)));
  buffer_.append(chunk.data(), static_cast<size_t>(byte_count));
}

size_t StandardInput::find_line_end() const {
  const size_t end = buffer_.find_first_of("\r\n", buffer_.find_first_not_of(" \t\r\n", offset_));
  return end == std::string::npos && (is_at_end_ || buffer_.size() - offset_ >= max_line_bytes) ? buffer_.size() : end;
}

std::string_view StandardInput::peek_bytes() {
  while (find_line_end() == std::string::npos) fill_buffer();
  return std::string_view(buffer_).substr(offset_);
}

std::string StandardInput::read_content(size_t max_bytes) {
  while (!is_at_end_ && buffer_.size() <= max_bytes) fill_buffer();
  std::string content = std::move(buffer_);
  discard_input();
  if (content.size() > max_bytes)
    throw Error(std::format("standard input is larger than the limit of {} MB", max_bytes >> 20), MIDAD_LIMIT_EXCEEDED);
  return content;
}

void StandardInput::discard_input() {
  buffer_.clear();
  offset_ = 0;
  is_at_end_ = true;
}

bool StandardInput::is_path_ready() {
  pollfd entry{descriptor_, POLLIN, 0};
  while (find_line_end() == std::string::npos && poll(&entry, 1, 0) > 0) fill_buffer();
  return find_line_end() != std::string::npos;
}

std::optional<fs::path> StandardInput::read_path() {
  while (!peek_bytes().empty()) {
    const size_t end = find_line_end();
    std::string line = buffer_.substr(offset_, end - offset_);
    offset_ = end;
    line.erase(0, line.find_last_of("\r\n") + 1);
    if (line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    const size_t first = line.find_first_not_of(" \t");
    if (first == std::string::npos) continue;
    const std::string trimmed = line.substr(first, line.find_last_not_of(" \t") + 1 - first);
    std::error_code error_code;
    return trimmed == line || fs::exists(line, error_code) ? line : trimmed;
  }
  return std::nullopt;
}

void StandardInput::spool_list() {
  if (spool_file_) return;
  const auto check_success = [](bool is_success) {
    if (!is_success)
      throw Error(std::format("cannot copy standard input to a temporary file: {}", std::strerror(errno)));
  };
  spool_file_.reset(std::tmpfile());
  check_success(spool_file_ != nullptr);
  for (; !buffer_.empty() || !is_at_end_; buffer_.clear()) {
    if (!is_at_end_) fill_buffer();
    check_success(std::fwrite(buffer_.data(), 1, buffer_.size(), spool_file_.get()) == buffer_.size());
  }
  check_success(std::fflush(spool_file_.get()) == 0);
  descriptor_ = fileno(spool_file_.get());
  rewind_list();
}

void StandardInput::rewind_list() {
  if (!spool_file_) return;
  lseek(descriptor_, 0, SEEK_SET);
  buffer_.clear();
  offset_ = 0;
  is_at_end_ = false;
}

}  // namespace midad
