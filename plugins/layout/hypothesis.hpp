// Alternative views of a detected line, between which the recogniser's confidence decides.
#pragma once

#include <midad/types.hpp>

namespace midad {

enum class Hypothesis { detected, upside_down, mirrored, thickened };
template <>
struct EnumTraits<Hypothesis> {
  static constexpr std::array<std::string_view, 4> names{"detected", "upside_down", "mirrored", "thickened"};
  static constexpr auto absent = Hypothesis::detected;
};

/// The fields of a `Line` that exist only between the detector and `select_lines`.
struct LineEvidence : RecordView<LineEvidence> {
  double upright_probability = 0;  ///< From the detector, if it rates directions.
  Hypothesis hypothesis = Hypothesis::detected;
  size_t group = 0;  ///< From 1. Shared by a line and its alternatives; 0 for a line without any.

  explicit LineEvidence(const Line& line) { read_fields(Value(line.unknown_fields)); }
  static void visit_fields(auto&& visit) {
    visit("upright_probability", &LineEvidence::upright_probability);
    visit("hypothesis", &LineEvidence::hypothesis);
    visit("hypothesis_group", &LineEvidence::group);
  }
};

}  // namespace midad
