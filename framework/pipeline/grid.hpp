// Expands the --grid arguments of `midad compare` into pipelines.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

struct GridCell {
  std::vector<std::string> settings;  ///< KEY=VALUE for each key of the grid.
  Pipeline pipeline;
};

/// An axis is KEY=A,B or, for keys that change together, KEY1:KEY2=A1:A2,B1:B2. Commas inside JSON brackets or quotes
/// do not separate. Combinations that are not valid pipelines are logged and left out, but a value that is in no valid
/// one is an error.
std::vector<GridCell> load_grid(const Registry& registry, const std::string& pipeline_name,
                                const std::vector<std::string>& common_settings, const std::vector<std::string>& axes);

}  // namespace midad
