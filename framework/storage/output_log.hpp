// The hidden, append-only file `.midad-outputs`, which records the job that wrote each output file of its directory.
#pragma once

#include <filesystem>
#include <limits>
#include <unordered_map>
#include <vector>

namespace midad {

/// Hashes of the job and inputs of an output file.
struct Provenance {
  uint64_t command = 0;        ///< The pipeline's name, the --set arguments and the format.
  uint64_t pipeline = 0;       ///< The resolved stages, parameters and weights, and the format.
  uint64_t source = 0;         ///< The input paths, relative to the output.
  uint64_t input_stamp = 0;    ///< The inputs' inodes, sizes and times. If these match, the content is not hashed.
  uint64_t input_content = 0;  ///< The inputs' bytes.
};

struct OutputRecord {
  Provenance provenance;
  uint64_t content = 0;        ///< Hash of the file as written; 0 if that is unknown.
  uint64_t modified_time = 0;  ///< Of the file as written, in nanoseconds since 1970.
  uint64_t failure_count = 0;  ///< Pages and lines in the file that could not be read.
};

class OutputLog {
 public:
  explicit OutputLog(const std::filesystem::path& directory);

  /// Adds `record` to the log of the directory of `output`. Safe across threads and processes.
  static void append_record(const std::filesystem::path& output, const OutputRecord& record);

  /// The records of `file_name`, oldest first, including those that other processes have appended meanwhile.
  std::vector<OutputRecord> find_records(const std::filesystem::path& file_name);
  /// The earliest `modified_time` in the log as of the last `find_records`, or the maximum if the log is empty.
  uint64_t get_start_time() const { return start_time_; }

 private:
  void read_new_records();

  std::filesystem::path path_;
  size_t parsed_bytes_ = 0;
  uint64_t start_time_ = std::numeric_limits<uint64_t>::max();
  std::unordered_map<uint64_t, std::vector<OutputRecord>> records_;
};

}  // namespace midad
