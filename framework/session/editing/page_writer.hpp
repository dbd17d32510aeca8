// Calls a writer for one target file, and passes the output to the caller instead of the file system.
#pragma once

#include <midad/document.hpp>

#include "runtime/format.hpp"

namespace midad {

class PageWriter {
 public:
  /// Receives the bytes to append to the target or to one of the files beside it.
  using Sink = std::function<void(const std::filesystem::path& path, std::string_view bytes)>;

  PageWriter(const Registry& registry, const std::string& format, Sink sink);

  const WriterTraits& get_traits() const { return traits_; }
  /// Links to images are relative to `target`.
  void begin_file(const std::filesystem::path& target);
  void write_page(const Value& row, Document document, const Entry& entry);
  void finish_file();

 private:
  Stage writer_;
  WriterTraits traits_;
  Sink sink_;
  std::filesystem::path target_;
  Value header_;
  size_t page_count_ = 0;
  bool has_content_ = false;
};

}  // namespace midad
