#include "host/extensions.hpp"

#include <format>

#include "host/errors.hpp"

namespace midad {
namespace {

/// Returns nothing if `function` is null.
template <class Function, class... Arguments>
Value call_optional(Function* function, const Stage& stage, Arguments... arguments) {
  return function ? Value::adopt(function(stage.get_instance(), arguments...)).checked() : Value();
}

std::string_view to_view(const char* text) { return text ? text : ""; }

Value migrate_value(const StageType& type, uint32_t stored_version, Value value,
                    decltype(&midad_migration::migrate_state) member) {
  const auto migrate = type.find_extension<midad_migration>(MIDAD_MIGRATION_EXTENSION).value_or({}).*member;
  for (uint32_t version = stored_version; migrate && value && version < type.version; ++version) {
    value = Value::adopt(migrate(type.table.user_data, version, value.raw()));
    if (value.is_error())
      prefix_error(std::format("cannot migrate \"{}\" from version {}", type.name, version), value).checked();
  }
  return value;
}

}  // namespace

std::string_view get_protected_suffixes(const StageType& reader) {
  return to_view(reader.find_extension<midad_reader>(MIDAD_READER_EXTENSION).value_or({}).protected_suffixes);
}

bool open_input(Stage& reader, const Value& request) {
  const auto table = reader.get_type().find_extension<midad_reader>(MIDAD_READER_EXTENSION);
  return (table ? call_optional(table->open, reader, request.raw()) : reader.request("open", request)).flag();
}

Value read_next_entry(Stage& reader) {
  const auto table = reader.get_type().find_extension<midad_reader>(MIDAD_READER_EXTENSION);
  return table ? call_optional(table->next, reader) : reader.request("next");
}

WriterTraits get_writer_traits(Stage& writer) {
  WriterTraits traits;
  if (const auto table = writer.get_type().find_extension<midad_writer>(MIDAD_WRITER_EXTENSION)) {
    traits.flags = table->flags;
    traits.suffix = to_view(table->suffix);
    traits.media_type = to_view(table->media_type);
    traits.signature = to_view(table->signature);
    return traits;
  }
  traits.suffix = writer.request("extension").text();
  const Value record = writer.request("traits");
  if (record["one_page"].flag()) traits.flags |= MIDAD_WRITES_ONE_PAGE;
  if (record["at_end"].flag()) traits.flags |= MIDAD_WRITES_AT_END;
  if (record["signature"]) traits.signature = record["signature"].text();
  return traits;
}

Value begin_output(Stage& writer, const Value& options) {
  const auto table = writer.get_type().find_extension<midad_writer>(MIDAD_WRITER_EXTENSION);
  return table ? call_optional(table->begin, writer, options.raw()) : writer.request("begin", options);
}

Value end_output(Stage& writer) {
  const auto table = writer.get_type().find_extension<midad_writer>(MIDAD_WRITER_EXTENSION);
  return table ? call_optional(table->end, writer) : writer.request("end");
}

Value export_model(Stage& stage, const std::string& format) {
  const auto table = stage.get_type().find_extension<midad_exporter>(MIDAD_EXPORTER_EXTENSION);
  return table ? call_optional(table->export_model, stage, format.c_str())
               : stage.request("export", Record().set("format", format));
}

bool convert_stage(Stage& stage, const std::string& precision, double prune_fraction, const Value& samples) {
  const bool is_pruning = prune_fraction > 0;
  if (const auto table = stage.get_type().find_extension<midad_exporter>(MIDAD_EXPORTER_EXTENSION)) {
    const midad_conversion conversion{sizeof conversion, is_pruning ? nullptr : precision.c_str(), prune_fraction,
                                      samples.raw()};
    return call_optional(table->convert, stage, &conversion).flag();
  }
  Record conversion = is_pruning ? Record().set("prune", prune_fraction) : Record().set("precision", precision);
  return static_cast<bool>(stage.request("convert", conversion.set("samples", samples)));
}

Value draw_output(Stage& stage, const Value& output) {
  const auto table = stage.get_type().find_extension<midad_inspector>(MIDAD_INSPECTOR_EXTENSION);
  return table ? call_optional(table->draw_output, stage, output.raw()) : stage.request("picture", output);
}

Value get_alphabet(Stage& stage) {
  const auto table = stage.get_type().find_extension<midad_inspector>(MIDAD_INSPECTOR_EXTENSION);
  return table ? call_optional(table->get_alphabet, stage) : stage.request("alphabet");
}

Value get_field_names(Stage& stage) {
  const auto table = stage.get_type().find_extension<midad_inspector>(MIDAD_INSPECTOR_EXTENSION);
  return table ? call_optional(table->get_field_names, stage) : stage.request("fields");
}

bool begin_adaptation(Stage& stage) {
  const auto table = stage.get_type().find_extension<midad_adaptation>(MIDAD_ADAPTATION_EXTENSION);
  if (table) call_optional(table->begin_adaptation, stage);
  return table.has_value();
}

Value migrate_parameters(const StageType& type, uint32_t stored_version, Value parameters) {
  return migrate_value(type, stored_version, std::move(parameters), &midad_migration::migrate_parameters);
}

Value migrate_state(const StageType& type, uint32_t stored_version, Value state) {
  return migrate_value(type, stored_version, std::move(state), &midad_migration::migrate_state);
}

}  // namespace midad
