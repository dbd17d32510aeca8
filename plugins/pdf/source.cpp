#include "pdf/source.hpp"

#include <qpdf/BufferInputSource.hh>
#include <qpdf/FileInputSource.hh>

#include "lib/files/files.hpp"
#include "lib/image_io/image_format.hpp"

namespace midad {
namespace {

constexpr size_t max_header_offset = 1024;

/// Reads bytes in place, and keeps them alive.
class MemorySource : public BufferInputSource {
 public:
  MemorySource(const std::string& name, const Value& content)
      : BufferInputSource(name, new Buffer(static_cast<unsigned char*>(content.raw()->data), content.size()), true),
        content_(content) {}

 private:
  Value content_;
};

}  // namespace

bool is_pdf_content(const Value& content) {
  const std::string_view start = content.get_bytes().substr(0, max_header_offset);
  return start.contains("%PDF-") && !detect_image_format(start);
}

bool is_pdf_file(const std::string& path) {
  // Opening a FIFO would block.
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return false;
  std::string start(max_header_offset, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.starts_with("%PDF-")) return true;
  const std::string extension = get_extension(path);
  return (extension == ".pdf" || (extension.empty() && start.contains("%PDF-"))) && !detect_image_format(start);
}

std::shared_ptr<QPDF> open_pdf(const std::shared_ptr<InputSource>& input) {
  auto pdf = std::make_shared<QPDF>();
  pdf->setSuppressWarnings(true);
  try {
    pdf->processInputSource(input);
    pdf->pushInheritedAttributesToPage();
  } catch (const QPDFExc& error) {
    if (error.getErrorCode() == qpdf_e_password)
      throw Error("the PDF is encrypted; remove its password first, as `qpdf --decrypt --password=...` does");
    throw Error("the file is damaged, or is not a PDF: " + error.getMessageDetail());
  }
  return pdf;
}

std::shared_ptr<QPDF> open_pdf(const std::string& path, const Value& content) {
  if (content) return open_pdf(std::make_shared<MemorySource>(path, content));
  return open_pdf(std::make_shared<FileInputSource>(path.c_str()));
}

Affine to_affine(const PdfObject::Matrix& matrix) {
  return {{matrix.a, matrix.c, matrix.e, matrix.b, matrix.d, matrix.f}};
}

PageView::PageView(QPDFPageObjectHelper page)
    : box(page.getMediaBox().getArrayAsRectangle()),
      user_unit(std::max(get_number(get_entry(page.getObjectHandle(), "/UserUnit"), 1), 1e-3)) {
  const auto crop = page.getCropBox().getArrayAsRectangle();
  const PdfObject::Rectangle cropped(std::max(box.llx, crop.llx), std::max(box.lly, crop.lly),
                                     std::min(box.urx, crop.urx), std::min(box.ury, crop.ury));
  if (cropped.urx > cropped.llx && cropped.ury > cropped.lly) box = cropped;
  if (!(box.urx > box.llx && box.ury > box.lly)) throw Error("the page's /MediaBox is missing or empty");
  // qpdf's transform takes only the angles from 0 to 270.
  const auto angle = static_cast<int>(std::fmod(get_number(page.getAttribute("/Rotate", false)), 360));
  rotation = angle % 90 == 0 ? (angle + 360) % 360 : 0;

  const auto to_view = QPDFPageObjectHelper(make_page()).getMatrixForTransformations();
  const auto view = QPDFMatrix(to_view).transformRectangle(box);
  width = view.urx - view.llx;
  height = view.ury - view.lly;
  to_user_space = to_affine(to_view).inverse().after({{width, 0, view.llx, 0, -height, view.ury}});
}

PdfObject PageView::make_page() const {
  return PdfObject::newDictionary({{"/Type", PdfObject::newName("/Page")},
                                   {"/MediaBox", PdfObject::newArray(box)},
                                   {"/Rotate", PdfObject::newInteger(rotation)}});
}

}  // namespace midad
