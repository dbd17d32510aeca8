// Fine-tunes a pipeline on a collection's ground truth, and scores it on lines that it has not seen.
#pragma once

#include "session/editing/collection.hpp"
#include "session/session.hpp"

namespace midad {

struct FineTuningResult {
  size_t training_count = 0, held_out_count = 0;
  double cer_before = 0, cer_after = 0;  ///< In per cent.
  bool is_adopted = false;               ///< The new model is no worse, and was written.
};

/// Trains a copy of `base`, and writes it to `model_path` unless it is worse than `current` on the held-out lines.
FineTuningResult fine_tune(RunContext& context, const ScanList& scans, const Session& base, const Session& current,
                           double time_limit, const std::filesystem::path& model_path);

}  // namespace midad
