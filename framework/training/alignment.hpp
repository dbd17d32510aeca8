// Converts pages with plain transcriptions to line ground truth, through the stage that outputs an Alignment.
#pragma once

#include <atomic>
#include <midad/alignment.hpp>
#include <mutex>

#include "runtime/flow.hpp"

namespace midad {

/// Thread-safe. Loads the stage and the page pipeline on first use.
class TranscriptionAligner {
 public:
  /// `registry` and `pipeline`, which was loaded with `settings`, must outlive the aligner.
  TranscriptionAligner(const Registry& registry, const Pipeline& pipeline, std::vector<std::string> settings = {})
      : registry_(registry), pipeline_(pipeline), settings_(std::move(settings)) {}

  /// Returns `pipeline` if it is a trained page pipeline, and otherwise the one that the stage names.
  const Pipeline& get_page_pipeline();

  /// Aligns the label of a whole page to `row`, the page pipeline's result for it.
  Alignment align_page(const PageResult& page, const Value& row);
  /// If the loaded document is a page with a plain transcription, returns it with the aligned lines as its inputs.
  /// Returns any other value unchanged.
  Value split_document(const Entry& entry, Value loaded_value);

  /// Logs and resets the totals, if a page was aligned.
  void log_summary();

 private:
  const Registry& registry_;
  const Pipeline& pipeline_;
  std::vector<std::string> settings_;
  std::mutex mutex_;
  std::optional<Stage> stage_;
  std::optional<Pipeline> page_pipeline_;
  std::atomic<size_t> page_count_ = 0, line_count_ = 0, aligned_line_count_ = 0;
  std::atomic<size_t> character_count_ = 0, aligned_character_count_ = 0;
};

}  // namespace midad
