#include "pipeline/grid.hpp"

#include <format>
#include <midad/services.hpp>
#include <set>

#include "host/spelling.hpp"

namespace midad {
namespace {

constexpr size_t max_cell_count = 1000;

using Settings = std::vector<std::string>;

std::vector<std::string> split_values(std::string_view text, char separator) {
  std::vector<std::string> values(1);
  int depth = 0;
  bool is_quoted = false;
  for (const char character : text) {
    is_quoted ^= character == '"';
    if (!is_quoted) depth += (character == '[' || character == '{') - (character == ']' || character == '}');
    if (character == separator && depth == 0 && !is_quoted) {
      values.emplace_back();
    } else if (character != ' ' || !values.back().empty()) {
      values.back() += character;
    }
  }
  return values;
}

/// The settings of each value of the axis. Adds its keys to `used_keys`.
std::vector<Settings> parse_axis(const std::string& axis, std::set<std::string>& used_keys) {
  const size_t equals = axis.find('=');
  if (equals == std::string::npos) throw Error(std::format("--grid {}: expected KEY=A,B,C", axis));
  const std::vector<std::string> keys = split_values(axis.substr(0, equals), ':');
  for (const std::string& key : keys) {
    if (!used_keys.insert(key).second) throw Error(std::format("--grid has the key \"{}\" twice", key));
  }
  std::vector<Settings> choices;
  for (const std::string& value : split_values(axis.substr(equals + 1), ',')) {
    Settings settings = keys.size() == 1 ? Settings{value} : split_values(value, ':');
    if (settings.size() != keys.size())
      throw Error(std::format("--grid {}: \"{}\" needs {} values, separated by colons", axis, value, keys.size()));
    for (size_t i = 0; i < keys.size(); ++i) settings[i].insert(0, keys[i] + "=");
    if (!std::ranges::contains(choices, settings)) choices.push_back(settings);
  }
  return choices;
}

}  // namespace

std::vector<GridCell> load_grid(const Registry& registry, const std::string& pipeline_name,
                                const Settings& common_settings, const std::vector<std::string>& axes) {
  std::vector<Settings> combinations(1);
  std::set<std::string> used_keys;
  for (const std::string& axis : axes) {
    const std::vector<Settings> choices = parse_axis(axis, used_keys);
    if (combinations.size() * choices.size() > max_cell_count)
      throw Error(std::format("the grid has more cells than the limit of {}", max_cell_count), MIDAD_LIMIT_EXCEEDED);
    for (const Settings& combination : std::exchange(combinations, {})) {
      for (const Settings& choice : choices) combinations.emplace_back(combination).append_range(choice);
    }
  }
  std::vector<GridCell> cells;
  std::vector<std::pair<Settings, Value>> failures;
  std::set<std::string> valid_settings;
  for (const Settings& combination : combinations) {
    Settings settings = common_settings;
    settings.append_range(combination);
    if (Value error =
            catching([&] { cells.push_back({combination, load_pipeline(registry, pipeline_name, settings)}); })) {
      failures.emplace_back(combination, std::move(error));
    } else {
      valid_settings.insert_range(combination);
    }
  }
  for (auto& [combination, error] : failures) {
    const auto is_valid = [&](const std::string& setting) { return valid_settings.contains(setting); };
    if (cells.empty() || !std::ranges::all_of(combination, is_valid)) std::move(error).checked();
  }
  if (!failures.empty()) {
    log(std::format("Skipped {} invalid combination(s), such as {}: {}", failures.size(),
                    join_strings(failures.front().first, " "), failures.front().second.text()));
  }
  return cells;
}

}  // namespace midad
