// Calls a stage's extensions. A stage without an extension is sent the equivalent requests of docs/plugins.md.
// Each function throws the stage's error.
#pragma once

#include <midad/io.hpp>

#include "host/stage.hpp"

namespace midad {

/// Space-separated; see midad_reader.
std::string_view get_protected_suffixes(const StageType& reader);
bool open_input(Stage& reader, const Value& request);
Value read_next_entry(Stage& reader);

struct WriterTraits {
  uint32_t flags = 0;
  std::string suffix, media_type, signature;

  bool has(midad_writer_flag flag) const { return (flags & flag) != 0; }
};
WriterTraits get_writer_traits(Stage& writer);
Value begin_output(Stage& writer, const Value& options);
Value end_output(Stage& writer);

/// Returns nothing if the stage does not support `format`.
Value export_model(Stage& stage, const std::string& format);
/// Changes the precision if `prune_fraction` is 0. Returns false if the stage does not support the conversion.
bool convert_stage(Stage& stage, const std::string& precision, double prune_fraction, const Value& samples);

Value draw_output(Stage& stage, const Value& output);
Value get_alphabet(Stage& stage);
Value get_field_names(Stage& stage);

/// Returns false if the stage does not support adaptation.
bool begin_adaptation(Stage& stage);

/// These convert from `stored_version` to the type's version, one version at a time.
Value migrate_parameters(const StageType& type, uint32_t stored_version, Value parameters);
Value migrate_state(const StageType& type, uint32_t stored_version, Value state);

}  // namespace midad
