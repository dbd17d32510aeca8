#include "runtime/journal.hpp"

#include <unistd.h>
#include <cstddef>
#include <cstring>
#include <format>

#include "storage/files.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {

void Journal::Progress::add_entry(const Entry& entry) {
  input_names = compute_fingerprint(std::format("{}\n{}", entry.source, entry.page_number), input_names);
  input_stamp = combine_hashes(input_stamp, entry.input_stamp);
  input_content = combine_hashes(input_content, entry.input_content);
  ++page_count;
}

Journal::Journal(const fs::path& partial_path)
    : path_(partial_path.string() + ".journal"), descriptor_(open_exclusively(path_)) {
  constexpr ssize_t legacy_size = offsetof(Progress, job);
  const ssize_t size = pread(descriptor_, &progress_, sizeof progress_, 0);
  const auto partial_status = get_file_status(partial_path);
  if ((size != sizeof progress_ && size != legacy_size) || !partial_status ||
      partial_status->size < progress_.byte_count)
    discard_progress();
}

Journal::~Journal() {
  if (progress_.page_count == 0) unlink(path_.c_str());
  close(descriptor_);
}

// A single small write is atomic with respect to a kill.
void Journal::record_progress(const Progress& progress) {
  if (pwrite(descriptor_, &progress, sizeof progress, 0) != sizeof progress)
    throw Error(std::format("cannot write {}: {}", path_.string(), std::strerror(errno)));
  progress_ = progress;
}

}  // namespace midad
