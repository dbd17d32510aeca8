// A temporary file, which keeps the writer's memory from growing with the pages.
#pragma once

#include <cstring>
#include <midad/value.hpp>
#include <qpdf/Pl_Flate.hh>
#include <qpdf/Pl_StdioFile.hh>

#include "pdf/objects/qpdf.hpp"

namespace midad {

class Spool {
 public:
  Spool() : file_(std::tmpfile(), std::fclose) { check_success(file_ != nullptr); }

  std::FILE* get_file() const { return file_.get(); }

  long seek_end() const {
    check_success(std::fseek(get_file(), 0, SEEK_END) == 0 && std::ferror(get_file()) == 0);
    return std::ftell(get_file());
  }

  std::string read_range(long offset, long size) const {
    std::string bytes(static_cast<size_t>(size), '\0');
    check_success(std::fseek(get_file(), offset, SEEK_SET) == 0 &&
                  std::fread(bytes.data(), 1, bytes.size(), get_file()) == bytes.size());
    return bytes;
  }

  /// A new stream that holds `bytes`, compressed.
  PdfObject make_stream(QPDF& pdf, std::string_view bytes) const {
    const long offset = seek_end();
    Pl_StdioFile file("the temporary file", get_file());
    Pl_Flate deflate("deflate", &file, Pl_Flate::a_deflate);
    deflate.write(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    deflate.finish();
    PdfObject stream = pdf.newStream();
    stream.replaceStreamData(make_provider(offset), PdfObject::newName("/FlateDecode"), PdfObject::newNull());
    return stream;
  }

  /// Replaces the data of `stream` with a JPEG file.
  void store_jpeg(PdfObject stream, std::string_view jpeg) const {
    const long offset = seek_end();
    check_success(std::fwrite(jpeg.data(), 1, jpeg.size(), get_file()) == jpeg.size());
    PdfObject parameters = get_entry(stream, "/DecodeParms");
    if (!get_items(parameters).empty()) parameters = parameters.getArrayItem(0);
    stream.replaceStreamData(make_provider(offset), PdfObject::newName("/DCTDecode"), parameters);
  }

 private:
  static void check_success(bool has_succeeded) {
    if (!has_succeeded) throw Error(std::string("cannot use a temporary file for the PDF: ") + std::strerror(errno));
  }

  /// Provides the bytes from `offset` to the current end.
  std::function<void(Pipeline*)> make_provider(long offset) const {
    return [this, offset, size = seek_end() - offset](Pipeline* sink) {
      sink->writeString(read_range(offset, size));
      sink->finish();
    };
  }

  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

}  // namespace midad
