#pragma once

#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <midad/value.hpp>

namespace midad {

/// A new directory that only this user can read. The destructor removes it with its content.
class TemporaryDirectory {
 public:
  TemporaryDirectory() {
    std::string pattern = std::filesystem::temp_directory_path() / "midad-XXXXXX";
    if (!mkdtemp(pattern.data())) throw Error("cannot create " + pattern + ": " + std::strerror(errno));
    path_ = pattern;
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& get_path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace midad
