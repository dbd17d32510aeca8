// Parameters in a model's weights record. A matrix is stored as FP32, FP16 or INT8. With INT8, NAME_scale holds the
// quantisation step of each output, and NAME_range the calibrated magnitude of the layer's input.
#pragma once

#include <midad/value.hpp>

#include "lib/nn/graph/graph.hpp"

namespace midad::neural {

/// Throws unless `weights` has a tensor with the parameter's name and shape.
void check_parameter(const Parameter& parameter, const Value& weights);
/// Checks the tensor, and converts it to FP32.
void load_parameter(Parameter& parameter, const Value& weights);
void store_parameter(const Parameter& parameter, Record& weights);
void store_parameter_fp16(const Parameter& parameter, Record& weights);
void store_parameter_int8(const Parameter& parameter, Record& weights);
inline std::string get_range_key(const Parameter& parameter) { return parameter.name + "_range"; }

}  // namespace midad::neural
