// A libtiff handle on bytes in memory, which turns libtiff's diagnostics into exceptions.
#pragma once

#include <tiffio.h>

#include <memory>
#include <string>

namespace midad {

class TiffFile {
 public:
  /// Selects the directory at `directory_offset`, or the first if that is 0. Throws if it cannot be read.
  explicit TiffFile(std::string_view bytes, uint64_t directory_offset = 0);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get_handle() const { return handle_.get(); }
  /// The encoded bytes of a strip or tile, as far as the file holds them.
  std::string_view get_raw_block(uint32_t index) const {
    return bytes_.substr(std::min<uint64_t>(TIFFGetStrileOffset(get_handle(), index), bytes_.size()),
                         TIFFGetStrileByteCount(get_handle(), index));
  }
  /// The tag's value, else its default, else 0.
  template <class T>
  T get_field(ttag_t tag) const {
    T value = 0;
    TIFFGetFieldDefaulted(handle_.get(), tag, &value);
    return value;
  }
  /// Throws if `has_succeeded` is false, or if libtiff has reported damage since the constructor returned.
  void check_status(bool has_succeeded) const;

 private:
  std::string_view bytes_;
  std::string header_;  ///< Read in place of the first bytes.
  uint64_t offset_ = 0;
  std::string first_error_;
  std::unique_ptr<TIFF, decltype(&TIFFClose)> handle_{nullptr, TIFFClose};
};

}  // namespace midad
