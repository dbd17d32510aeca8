// Selects the stages to fit, and derives the pipeline that training executes.
#pragma once

#include "pipeline/pipeline.hpp"

namespace midad {

/// The untrained stages or, if there are none, those that fine-tune or calibrate. Throws if there is none.
std::vector<Slot> select_stages_to_fit(const Pipeline& pipeline, bool has_validation);
/// Calls `begin_adaptation` on the trained stages that are not frozen. Throws unless exactly one accepts it.
Slot select_stage_to_adapt(const Pipeline& pipeline);

/// The slot with the images of a page's lines, if the stages in `slots` are mapped over them; otherwise 0.
Slot find_line_images(const Pipeline& pipeline, const std::vector<Slot>& slots);
/// The pipeline as it runs on single lines: slot 0 replaces `line_images`, unless that is 0.
Pipeline make_line_view(Pipeline pipeline, Slot line_images);

/// If the pipeline ends in a reading and has no calibrating stage, as the line models of release 0.1.0, appends the
/// first installed stage from reading to reading with MIDAD_CALIBRATES and MIDAD_FINE_TUNES. Returns whether it did.
bool append_calibration(const Registry& registry, Pipeline& pipeline);

}  // namespace midad
