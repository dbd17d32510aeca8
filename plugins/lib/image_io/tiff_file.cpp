#include "lib/image_io/tiff_file.hpp"

#include <array>
#include <midad/value.hpp>

namespace midad {
namespace {

std::string format_message(const char* format, va_list arguments) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  return message.data();
}

int record_error(TIFF*, void* data, const char*, const char* format, va_list arguments) {
  // libtiff corrects an overstated byte count, and decodes the block.
  if (std::string_view(format).starts_with("Too large")) return 1;
  if (auto& first_error = *static_cast<std::string*>(data); first_error.empty())
    first_error = format_message(format, arguments);
  return 1;
}

/// The fax, PackBits and JPEG decoders only warn where they drop or invent pixels.
int record_warning(TIFF*, void* data, const char* module_name, const char* format, va_list arguments) {
  const std::string_view decoder = module_name ? module_name : "";
  const std::string message = format_message(format, arguments);
  const bool is_damage = decoder.starts_with("Fax") || decoder == "PackBitsDecode" ||
                         message.starts_with("Premature end of JPEG") ||
                         (message.starts_with("Corrupt JPEG data") && !message.contains("extraneous"));
  if (auto& first_error = *static_cast<std::string*>(data); is_damage && first_error.empty()) first_error = message;
  return 1;
}

/// The file's header, with `directory_offset` as its first directory; empty if that is 0. TIFFSetSubDirectory would
/// traverse the list of directories for each page.
std::string redirect_header(std::string_view bytes, uint64_t directory_offset) {
  if (directory_offset == 0) return {};
  const size_t offset_size = bytes.substr(2, 2).contains('+') ? 8 : 4;
  std::string header(bytes.substr(0, offset_size));
  for (size_t i = 0; i < offset_size; ++i)
    header += static_cast<char>(directory_offset >> (8 * (bytes[0] == 'I' ? i : offset_size - 1 - i)));
  return header;
}

}  // namespace

TiffFile::TiffFile(std::string_view bytes, uint64_t directory_offset)
    : bytes_(bytes), header_(redirect_header(bytes, directory_offset)) {
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), record_error, &first_error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), record_warning, &first_error_);
  const auto read = [](thandle_t data, void* buffer, tmsize_t size) -> tmsize_t {
    auto& self = *static_cast<TiffFile*>(data);
    if (self.offset_ >= self.bytes_.size()) return 0;
    const size_t count = self.bytes_.copy(static_cast<char*>(buffer), static_cast<size_t>(size), self.offset_);
    if (self.offset_ < self.header_.size()) self.header_.copy(static_cast<char*>(buffer), count, self.offset_);
    self.offset_ += count;
    return static_cast<tmsize_t>(count);
  };
  const auto seek = [](thandle_t data, toff_t offset, int origin) -> toff_t {
    auto& self = *static_cast<TiffFile*>(data);
    return self.offset_ = offset + (origin == SEEK_SET ? 0 : origin == SEEK_CUR ? self.offset_ : self.bytes_.size());
  };
  const auto get_size = [](thandle_t data) -> toff_t { return static_cast<TiffFile*>(data)->bytes_.size(); };
  const auto map = [](thandle_t data, void** base, toff_t* size) {
    const std::string_view content = static_cast<TiffFile*>(data)->bytes_;
    *base = const_cast<char*>(content.data());
    *size = content.size();
    return 1;
  };
  // "O" loads strip offsets on demand, so that listing the pages does not read them.
  handle_.reset(TIFFClientOpenExt(
      "", "rO", this, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; }, seek, [](thandle_t) { return 0; },
      get_size, map, [](thandle_t, void*, toff_t) {}, options.get()));
  if (!handle_) check_status(false);
  // libtiff also reports invalid values of optional tags, which it then ignores.
  first_error_.clear();
}

void TiffFile::check_status(bool has_succeeded) const {
  if (has_succeeded && first_error_.empty()) return;
  // Some messages start with the file's name, which is empty here.
  const size_t start = first_error_.find_first_not_of(": ");
  throw Error("the TIFF file is damaged: " +
              (start == std::string::npos ? "its data is incomplete" : first_error_.substr(start)));
}

}  // namespace midad
