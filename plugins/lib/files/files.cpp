#include "lib/files/files.hpp"

#include <unicode/ucnv.h>

#include <cstring>
#include <format>
#include <midad/unicode.hpp>
#include <sstream>

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr size_t max_file_size = size_t{1} << 31;

std::ifstream open_file(const fs::path& path, size_t& size) {
  std::error_code error;
  size = fs::file_size(path, error);
  if (error) throw Error("cannot read " + path.string() + ": " + error.message());
  if (size >= max_file_size) throw Error(path.string() + " is larger than the limit of 2 GB", MIDAD_LIMIT_EXCEEDED);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw Error("cannot read " + path.string() + ": " + std::strerror(errno));
  return stream;
}

}  // namespace

std::string to_lower_case(std::string text) {
  for (char& character : text) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  return text;
}

std::string get_extension(const fs::path& path) { return to_lower_case(path.extension().string()); }

fs::path find_file(const fs::path& stem, std::string_view extension) {
  std::string upper_case_extension(extension);
  for (char& character : upper_case_extension) character = static_cast<char>(std::toupper(character));
  for (const std::string& name : {stem.string().append(extension), stem.string() + upper_case_extension}) {
    if (std::error_code error; fs::is_regular_file(name, error)) return name;
  }
  return {};
}

std::string read_bytes(const fs::path& path) {
  size_t size = 0;
  std::ifstream stream = open_file(path, size);
  std::string bytes(size, '\0');
  if (!stream.read(bytes.data(), static_cast<std::streamsize>(size)))
    throw Error("cannot read all of " + path.string());
  return bytes;
}

std::string convert_to_utf8(std::string_view bytes, const std::string& encoding, const std::string& file_name) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUConverterPointer converter(ucnv_open(encoding.c_str(), &status));
  if (U_FAILURE(status))
    throw Error(std::format("{}: the encoding \"{}\" is unknown; save the file as UTF-8", file_name, encoding));
  ucnv_setToUCallBack(converter.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);
  const icu::UnicodeString text(bytes.data(), static_cast<int32_t>(bytes.size()), converter.getAlias(), status);
  if (U_FAILURE(status))
    throw Error(std::format("{}: the text is not valid {}; save the file as UTF-8", file_name, encoding));
  std::string converted;
  return text.toUTF8String(converted);
}

LineReader::LineReader(const fs::path& path) : name_(path.string()) {
  stream_ = std::make_unique<std::ifstream>(open_file(path, size_));
  transcode_stream();
}

LineReader::LineReader(std::string name, std::string_view content)
    : name_(std::move(name)),
      stream_(std::make_unique<std::istringstream>(std::string(content))),
      size_(content.size()) {
  transcode_stream();
}

void LineReader::transcode_stream() {
  // Only the marks of UTF-16 and UTF-32 start with these bytes, which UTF-8 text never does.
  std::streambuf& buffer = *stream_->rdbuf();
  if (const int first_byte = buffer.sgetc(); first_byte != 0xFF && first_byte != 0xFE && first_byte != 0) return;
  std::string bytes(std::istreambuf_iterator<char>(&buffer), {});
  UErrorCode status = U_ZERO_ERROR;
  if (const char* encoding =
          ucnv_detectUnicodeSignature(bytes.data(), static_cast<int32_t>(bytes.size()), nullptr, &status))
    bytes = convert_to_utf8(bytes, encoding, name_);
  size_ = bytes.size();
  stream_ = std::make_unique<std::istringstream>(std::move(bytes));
}

std::optional<std::string> LineReader::next() {
  std::streambuf& bytes = *stream_->rdbuf();
  if (bytes.sgetc() == EOF) return std::nullopt;
  std::string line;
  int byte = 0;
  while ((byte = bytes.sbumpc()) != EOF && byte != '\n' && byte != '\r') line += static_cast<char>(byte);
  if (byte == '\r' && bytes.sgetc() == '\n') bytes.sbumpc();
  bytes_read_ += line.size() + 1;
  if (line_number_++ == 0 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
  if (!is_utf8(line)) throw Error(get_location() + ": the text is not UTF-8; save the file as UTF-8");
  return line;
}

std::string LineReader::get_location() const { return name_ + ", line " + std::to_string(line_number_); }

}  // namespace midad
