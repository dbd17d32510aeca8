#include "pipeline/settings.hpp"

#include <midad/file_loader.h>

#include "host/parameters.hpp"
#include "host/spelling.hpp"
#include "storage/files.hpp"
#include "storage/json_text.hpp"

namespace fs = std::filesystem;

namespace midad {

Value resolve_setting(const Setting& setting, const StageType& type, const std::string& name,
                      std::vector<fs::path>& files) {
  constexpr size_t max_embedded_file_bytes = size_t{512} << 20;
  const Value declaration = find_parameter(type.parameters, name);
  const std::string_view kind = declaration ? declaration["type"].text() : "";
  const Value& value =
      setting.literal_text && (kind == "string" || kind == "file") ? setting.literal_text : setting.value;
  if (kind != "file" || value.kind() != MIDAD_TEXT || value.size() == 0) return value;
  const std::string location(value.text());
  const fs::path& file = files.emplace_back(setting.directory / location);
  if (!declaration["embedded"].flag()) return fs::absolute(file).lexically_normal().string();
  if (const auto load_file =
          type.find_extension<midad_file_loader>(MIDAD_FILE_LOADER_EXTENSION).value_or({}).load_file) {
    if (const Value content =
            Value::adopt(load_file(type.table.user_data, name.c_str(), setting.directory.c_str(), location.c_str()))
                .checked())
      return Record().set("name", file.filename().string()).set("bytes", content);
  }
  const std::string bytes = read_file(file, max_embedded_file_bytes);
  return Record().set("name", file.filename().string()).set("bytes", std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

CommandLineSettings::CommandLineSettings(const std::vector<std::string>& arguments) {
  for (const std::string& text : arguments) {
    const size_t separator_index = text.find('=');
    if (separator_index == std::string::npos) throw Error("--set " + text + ": expected KEY=VALUE");
    const std::string value_text = text.substr(separator_index + 1);
    const Value json = catching([&] { return parse_json(value_text); });
    entries_.push_back(
        {text.substr(0, separator_index), {json.is_error() ? Value(value_text) : json, {}, true, value_text}});
  }
}

std::optional<Setting> CommandLineSettings::consume_setting(const std::string& full_key) {
  valid_keys_.push_back(full_key);
  std::optional<Setting> last_match;
  for (Entry& entry : entries_) {
    if (full_key != entry.key && !full_key.ends_with("/" + entry.key)) continue;
    entry.is_used = true;
    last_match = entry.setting;
  }
  return last_match;
}

std::optional<Setting> CommandLineSettings::find_variable(const std::string& name) { return consume_setting(name); }

std::optional<Setting> CommandLineSettings::find_parameter(const std::string& stage_id, const std::string& name) {
  valid_keys_.push_back(stage_id.substr(stage_id.rfind('/') + 1) + "." + name);
  return consume_setting(stage_id + "." + name);
}

void CommandLineSettings::require_all_used() const {
  for (const Entry& entry : entries_) {
    if (!entry.is_used) throw Error("--set: " + format_unknown_name("variable or parameter", entry.key, valid_keys_));
  }
}

}  // namespace midad
