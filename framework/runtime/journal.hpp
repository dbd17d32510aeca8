// The progress of a run into one file. It is stored beside the partial file, so that --resume works after a kill.
#pragma once

#include "runtime/inputs.hpp"

namespace midad {

class Journal {
 public:
  /// The stored record. Release 0.2.0 wrote only the fields before `job`, and another kind of `pipeline` hash.
  struct Progress {
    uint64_t pipeline = 0, input_names = 0;  ///< Hashes: of the pipeline, format and shard, and of the pages' names.
    uint64_t page_count = 0, written_page_count = 0, failure_count = 0, byte_count = 0;
    uint64_t job = 0;                             ///< Hash of the command and its input paths.
    uint64_t input_stamp = 0, input_content = 0;  ///< As in Provenance, over the pages so far.

    void add_entry(const Entry& entry);
    bool is_legacy() const { return job == 0; }
  };

  /// Throws if another run has it open.
  explicit Journal(const std::filesystem::path& partial_path);
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  /// Deletes the file if it records no page.
  ~Journal();

  /// Initially that of an interrupted run; zero if there is none, or if its partial file is too short.
  const Progress& get_progress() const { return progress_; }
  void record_progress(const Progress& progress);
  void discard_progress() { progress_ = {}; }
  const std::filesystem::path& get_path() const { return path_; }

 private:
  std::filesystem::path path_;
  int descriptor_ = -1;
  Progress progress_;
};

}  // namespace midad
