// Reads files as bytes or as lines of text.
#pragma once

#include <filesystem>
#include <fstream>
#include <memory>
#include <optional>
#include <string>

namespace midad {

std::string to_lower_case(std::string text);
/// In lower case.
std::string get_extension(const std::filesystem::path& path);
/// `stem` + `extension` in lower or upper case, or an empty path if neither exists.
std::filesystem::path find_file(const std::filesystem::path& stem, std::string_view extension);

std::string read_bytes(const std::filesystem::path& path);

/// `encoding` is any name that ICU knows. Throws, naming `file_name`, if it is unknown or `bytes` are not valid.
std::string convert_to_utf8(std::string_view bytes, const std::string& encoding, const std::string& file_name);

/// The lines of a text file in UTF-8, without its byte order mark and line ends. With such a mark, the file may also be
/// in UTF-16 or UTF-32.
class LineReader {
 public:
  explicit LineReader(const std::filesystem::path& path);
  /// For a file in memory.
  LineReader(std::string name, std::string_view content);

  /// Throws, naming the line, if it is not UTF-8.
  std::optional<std::string> next();
  /// "labels.csv, line 7", for the line last read.
  std::string get_location() const;
  const std::string& get_name() const { return name_; }
  /// The fraction of the file that has been read.
  double get_fraction_read() const { return static_cast<double>(bytes_read_) / static_cast<double>(size_ + 1); }

 private:
  void transcode_stream();

  std::string name_;
  std::unique_ptr<std::istream> stream_;
  size_t size_ = 0, bytes_read_ = 0, line_number_ = 0;
};

}  // namespace midad
