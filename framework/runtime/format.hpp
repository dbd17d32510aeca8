// One output format: its writer, and the file that is being written.
#pragma once

#include "host/extensions.hpp"
#include "runtime/outputs.hpp"
#include "runtime/overwrite.hpp"

namespace midad {

/// Throws if no writer has the name `format`.
const StageType& find_writer(const Registry& registry, const std::string& format);

class Format {
 public:
  Format(const Registry& registry, const std::string& format, const OutputOptions& options, OverwritePolicy& policy);

  const WriterTraits& get_traits() const { return traits_; }
  const std::string& get_suffix() const { return traits_.suffix; }
  bool is_single_page() const { return traits_.has(MIDAD_WRITES_ONE_PAGE); }
  bool is_written_at_end() const { return traits_.has(MIDAD_WRITES_AT_END); }
  bool has_signature() const { return !traits_.signature.empty(); }
  /// Whether the writer's signature is near the start of the file at `path`.
  bool is_signed(const std::filesystem::path& path) const;

  /// An empty `path` means `write_bytes`, or else standard output. `resume_offset` and `resumed_page_count` describe
  /// the partial file of an interrupted run.
  void begin_file(const std::filesystem::path& path, size_t resume_offset = 0, size_t resumed_page_count = 0);
  void write_page(const PageResult& page, const Value& row);
  void finish_file();
  /// Null outside `begin_file` and `finish_file`.
  OutputFile* get_file() { return file_ ? &*file_ : nullptr; }
  const std::filesystem::path& get_path() const { return path_; }

  const std::string name;
  Provenance provenance;     ///< Recorded by `finish_file`.
  size_t failure_count = 0;  ///< Recorded by `finish_file`, and reset by `begin_file`.

 private:
  /// Writes each field of `files` to `stem` followed by the field's name.
  void write_extra_files(const std::string& stem, const Value& files);

  Stage writer_;
  WriterTraits traits_;
  Value writer_options_;
  WriteCallback write_bytes_;
  OverwritePolicy& policy_;
  std::filesystem::path path_;
  std::optional<OutputFile> file_;
  size_t page_count_ = 0, omitted_page_count_ = 0;
};

}  // namespace midad
