// The host's view of a plugin's stages.
#pragma once

#include <cstring>
#include <filesystem>
#include <midad/value.hpp>
#include <optional>

namespace midad {

/// "list<list<image>>" has the base "image" and depth 2.
struct PortType {
  std::string base;
  int depth = 0;

  static PortType parse(std::string_view text);
  std::string to_string() const;
};

struct StageType {
  /// Throws if the table violates the ABI.
  StageType(const midad_stage& stage, std::filesystem::path library_path);

  bool has(midad_stage_flag flag) const { return (table.flags & flag) != 0; }
  bool is_trainable() const { return table.fit != nullptr; }
  /// Readers, writers and the reporter are selected by the host, and cannot be used in a pipeline.
  bool is_pipeline_stage() const { return !has(MIDAD_READER) && !has(MIDAD_WRITER) && !has(MIDAD_REPORTER); }
  /// A copy of the extension's table, in which members that the plugin predates are null.
  template <class Table>
  std::optional<Table> find_extension(const char* id) const {
    const auto* found =
        static_cast<const Table*>(table.get_extension ? table.get_extension(table.user_data, id) : nullptr);
    if (!found) return std::nullopt;
    Table extension{};
    std::memcpy(&extension, found, std::min<size_t>(found->size, sizeof extension));
    return extension;
  }

  midad_stage table{};
  std::string name;
  std::vector<PortType> inputs;
  PortType output;
  Value parameters;
  uint32_t version = 1;  ///< Of its parameters and state; see midad_migration.
  std::filesystem::path library;
};

/// One configured stage. Only `call` returns failure as a value; the other functions throw.
class Stage {
 public:
  explicit Stage(const StageType& type, const Value& settings = {});
  Stage(const Stage&) = delete;
  Stage& operator=(const Stage&) = delete;
  ~Stage();

  Value call(std::span<const Value> inputs, uint64_t seed = 0) const;
  void fit(const midad_training& training);
  Value save() const;
  void load(const Value& state);
  const StageType& get_type() const { return type_; }
  void* get_instance() const { return self_; }
  Value request(const char* name, const Value& argument = {});

 private:
  const StageType& type_;
  const midad_stage& table_;
  void* self_ = nullptr;
};

}  // namespace midad
