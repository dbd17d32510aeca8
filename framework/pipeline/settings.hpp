// Values of variables and parameters, and the KEY=VALUE settings of the command line.
#pragma once

#include <filesystem>
#include <midad/value.hpp>
#include <optional>

#include "host/stage.hpp"

namespace midad {

/// A value for a variable or parameter, with its origin.
struct Setting {
  Value value;
  std::filesystem::path directory;  ///< Paths in it are relative to this.
  bool is_override = false;         ///< It comes from outside a model, and takes precedence over the model's value.
  Value literal_text = {};  ///< For --set: the text, which a string parameter takes even if it looks like a number.
};

/// The value for the parameter `name` of `type`. A file parameter becomes an absolute path or the embedded file, and is
/// added to `files`.
Value resolve_setting(const Setting& setting, const StageType& type, const std::string& name,
                      std::vector<std::filesystem::path>& files);

class CommandLineSettings {
 public:
  explicit CommandLineSettings(const std::vector<std::string>& arguments);

  std::optional<Setting> find_variable(const std::string& name);
  /// The stage may be named by its full id or, if it is included, by a suffix of that.
  std::optional<Setting> find_parameter(const std::string& stage_id, const std::string& name);
  /// Throws for a key that matched no lookup.
  void require_all_used() const;

 private:
  struct Entry {
    std::string key;
    Setting setting;
    bool is_used = false;
  };
  std::optional<Setting> consume_setting(const std::string& full_key);

  std::vector<Entry> entries_;
  std::vector<std::string> valid_keys_;
};

}  // namespace midad
