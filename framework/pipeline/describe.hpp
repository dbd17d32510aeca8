// Descriptions that are generated from the stages' declarations.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

/// One line for each stage and each shipped pipeline.
std::string list_stages(const Registry& registry);
/// A stage's ports and parameters, in Markdown.
std::string describe_stage(const StageType& type);
/// The same for every stage.
std::string describe_all_stages(const Registry& registry);
/// One line for each node, with its type and training status.
std::string describe_pipeline(const Pipeline& pipeline);
/// The JSON Schema of pipeline files.
Value make_pipeline_schema(const Registry& registry);
/// The pipeline in Graphviz's DOT language.
std::string format_graphviz(const Pipeline& pipeline);

}  // namespace midad
