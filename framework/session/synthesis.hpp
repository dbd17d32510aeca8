// `midad synth`: configures a generator stage, and writes its samples or a recipe for them.
#pragma once

#include "session/session.hpp"

namespace midad {

struct SynthesisOptions {
  std::string style;  ///< A shipped style, or a recipe file.
  std::vector<std::string> corpus_files, fonts, settings;
  std::optional<int> sample_count, seed;
  std::filesystem::path output_path;  ///< A directory, or a recipe file if it has the suffix of the styles.
  bool allows_overwrite = false;
};

/// The stage `generator_name` has the parameters "corpus", "fonts", "count" and "seed". Called with an "index" and the
/// option "files", it returns a record of the contents of that sample's files, by their suffixes.
void synthesize_samples(const Registry& registry, RunContext& context, const std::string& generator_name,
                        const SynthesisOptions& options);

}  // namespace midad
