// Searchable PDF. A PDF input is edited in place, and an image becomes a page; either gets a layer of invisible text.
#include "pdf/invisible_text.hpp"
// qpdf's other headers need the workaround in qpdf.hpp.
#include <format>
#include <midad/io.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <qpdf/ClosedFileInputSource.hh>
#include <qpdf/QPDFWriter.hh>

#include "lib/files/files.hpp"
#include "pdf/image_page.hpp"
#include "pdf/jpeg_metadata.hpp"
#include "pdf/merge.hpp"
#include "pdf/pdfa/converter.hpp"
#include "pdf/pdfa/rules.hpp"
#include "pdf/pdfa/xmp.hpp"
#include "pdf/source.hpp"
#include "pdf/text_layer.hpp"

namespace midad {
namespace {

constexpr auto header_comment = "% Written by Midad\n";

/// The bits of /P, each of which grants a permission.
uint32_t get_permissions(QPDF& pdf) {
  constexpr uint32_t defined_bits = 0xF3C;
  return static_cast<uint32_t>(std::llround(get_number(get_entry(pdf.getTrailer(), "/Encrypt", "/P")))) & defined_bits;
}

/// One output file. It is the first input's document, if that is a PDF; later inputs are appended to it.
class OutputDocument {
 public:
  explicit OutputDocument(bool is_pdfa) : is_pdfa_(is_pdfa) {}

  void add_page(const Page& result, const Document& document) {
    const PdfPageInfo info(document.unknown_fields);
    const bool has_failed = result.has(&Page::error);
    const bool is_from_pdf =
        info.is_from_pdf || (has_failed && document.is_among_pages &&
                             (document.content ? is_pdf_content(document.content) : is_pdf_file(result.source)));
    if (!is_from_pdf && has_failed) return;
    PdfObject page = is_from_pdf ? find_source_page(result, document.content) : add_image_page(result, document);
    // A page that failed or was skipped stays unchanged.
    if (has_failed || result.is_skipped) return;
    if (info.has_invisible_text) remove_invisible_text(page);

    ResolvedPage layout(result, document);
    clear_existing_words(layout, info.word_boxes);
    const PdfObject fonts = get_or_create_dictionary(get_or_create_dictionary(page, "/Resources"), "/Font");
    const std::string text = text_layer_.value().draw_page(layout, fonts);
    if (text.empty()) return;
    const PageView view(page);
    const Affine to_user_space = view.to_user_space.after({{1.0 / layout.width, 0, 0, 0, 1.0 / layout.height, 0}});
    // The layer comes first, so that it gets the initial graphics state even if the page's q and Q are unbalanced.
    page.addPageContents(spool_.make_stream(*pdf_, std::format("q {} cm\n{}Q\n", format_matrix(to_user_space), text)),
                         true);
    // Extractors order the lines of a rotated page wrongly, so it is shown upright.
    if (const int rotation = find_text_rotation(layout, info.word_boxes); rotation != 0)
      page.rotatePage((view.rotation + 360 - rotation) % 360, false);
  }

  /// The next part of the file, or nothing at its end.
  Value read_chunk() {
    if (!pdf_) return {};
    const Spool& file = file_ ? *file_ : write_file();
    const long size = std::min(file.seek_end() - read_offset_, 1L << 20);
    return size == 0 ? Value()
                     : Value::from_bytes(file.read_range(std::exchange(read_offset_, read_offset_ + size), size));
  }

 private:
  void set_document(std::shared_ptr<QPDF> pdf) {
    pdf_ = std::move(pdf);
    text_layer_.emplace(*pdf_);
  }

  /// The scan in colour, if its file is available.
  DecodedImage load_image(const Page& result, const Document& document) {
    if (!document.file.empty()) return read_image_file(document.file, result.page_number, true);
    if (!document.content) return {view(Image(document.scan))};
    if (document.content.raw() != image_content_.raw())
      image_page_ids_ = list_image_pages(document.content.get_bytes());
    image_content_ = document.content;
    return decode_image(image_content_.get_bytes(), true,
                        image_page_ids_.at(static_cast<size_t>(result.page_number - 1)));
  }

  PdfObject add_image_page(const Page& result, const Document& document) {
    is_merged_ = has_pdf_source_;
    if (!pdf_) {
      set_document(std::make_shared<QPDF>());
      pdf_->emptyPDF();
      pdf_->setSuppressWarnings(true);
    }
    DecodedImage image = load_image(result, document);
    if (document.has_stored_orientation) undo_orientation(image);
    const std::string jpeg_file = image.is_plain_jpeg && !document.content ? read_bytes(document.file) : "";
    PdfObject page = make_image_page(*pdf_, spool_, image, document.content ? document.content.get_bytes() : jpeg_file);
    pdf_->addPage(page, false);
    return page;
  }

  PdfObject find_source_page(const Page& result, const Value& content) {
    const auto index = static_cast<size_t>(result.page_number - 1);
    if (result.source != source_path_ || index == 0) add_source(result.source, content);
    return pdf_->getAllPages().at(source_offset_ + index);
  }

  void add_source(const std::string& path, const Value& content) {
    source_path_ = path;
    has_pdf_source_ = true;
    is_merged_ = pdf_ != nullptr;
    if (!is_merged_) {
      set_document(open_pdf(path, content));
      return adopt_permissions(pdf_);
    }
    if (content) return append_source(open_pdf(path, content));
    // The file is reopened for each stream, so that many inputs do not exhaust the file descriptors.
    const auto input = std::make_shared<ClosedFileInputSource>(path.c_str());
    input->stayOpen(true);
    append_source(open_pdf(input));
    input->stayOpen(false);
  }

  void append_source(const std::shared_ptr<QPDF>& source) {
    adopt_permissions(source);
    source_offset_ = pdf_->getAllPages().size();
    append_document(*pdf_, *source);
  }

  /// The output is encrypted like the source that has the fewest permissions.
  void adopt_permissions(const std::shared_ptr<QPDF>& source) {
    if (!source->isEncrypted()) return;
    const uint32_t permissions = get_permissions(*source),
                   previous_permissions = encrypted_source_ ? get_permissions(*encrypted_source_) : UINT32_MAX;
    if ((permissions & previous_permissions) == previous_permissions) return;
    if ((permissions & previous_permissions) != permissions) {
      throw Error(std::format("{} and {} have conflicting permissions; use -o DIRECTORY/ to write a PDF for each",
                              encrypted_source_->getFilename(), source->getFilename()));
    }
    encrypted_source_ = source;
    // The key length is optional, but qpdf needs it to copy the parameters.
    PdfObject parameters = get_entry(source->getTrailer(), "/Encrypt");
    const double version = get_number(get_entry(parameters, "/V"));
    if (version >= 4 || !parameters.hasKey("/Length"))
      parameters.replaceKey("/Length", PdfObject::newInteger(version >= 5 ? 256 : version == 4 ? 128 : 40));
  }

  void remove_invisible_text(PdfObject page) {
    const VisibleContent content = text_filter_.filter_page(page);
    page.replaceKey("/Resources", content.resources);
    if (content.edited_data) page.replaceKey("/Contents", spool_.make_stream(*pdf_, *content.edited_data));
  }

  /// Programs that wrap photographs in a PDF keep their EXIF data.
  void strip_embedded_jpegs() {
    for (PdfObject object : pdf_->getAllObjects()) {
      if (!object.isStream() || !has_only_filter(object, "/DCTDecode")) continue;
      const auto original = object.getRawStreamData();
      const auto stripped = strip_jpeg_metadata(view_bytes(*original));
      if (stripped && *stripped != view_bytes(*original)) spool_.store_jpeg(object, *stripped);
    }
  }

  const Spool& write_file() {
    text_layer_.value().finish_fonts();
    if (has_pdf_source_) strip_embedded_jpegs();
    if (is_pdfa_) {
      if (encrypted_source_) refuse_pdfa("it is encrypted");
      convert_to_pdfa(*pdf_);
    } else if (is_merged_) {
      remove_pdfa_claim(*pdf_);
    }
    QPDFWriter writer(*pdf_, "the PDF", file_.emplace().get_file(), false);
    writer.setExtraHeaderText(header_comment);
    writer.setDecodeLevel(qpdf_dl_none);
    writer.setMinimumPDFVersion("1.7");
    if (is_pdfa_) writer.forcePDFVersion("1.7");
    writer.setNewlineBeforeEndstream(true);
    encrypted_source_ ? writer.copyEncryptionParameters(*encrypted_source_) : writer.setDeterministicID(true);
    writer.write();
    return file_.value();
  }

  bool is_pdfa_, has_pdf_source_ = false, is_merged_ = false;
  Spool spool_;
  std::shared_ptr<QPDF> pdf_, encrypted_source_;
  std::optional<TextLayer> text_layer_;
  InvisibleTextFilter text_filter_;
  std::string source_path_;
  size_t source_offset_ = 0;  ///< The index in the output of the first page of `source_path_`.
  Value image_content_;       ///< The last image file in memory, which has `image_page_ids_`.
  std::vector<uint64_t> image_page_ids_;
  std::optional<Spool> file_;
  long read_offset_ = 0;
};

class PdfWriter {
 public:
  static constexpr auto name = "pdf";
  static constexpr auto summary = "Searchable PDF: the scans unchanged, under invisible text.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr uint32_t writer_flags = MIDAD_WRITES_AT_END | MIDAD_WRITES_PDFA;
  static constexpr auto suffix = ".pdf", media_type = "application/pdf", signature = header_comment;
  using Extensions = ExtensionList<WriterExtension>;

  void begin(const WriterOptions& options) { document_ = std::make_unique<OutputDocument>(options.is_pdfa); }
  Value end() { return document_->read_chunk(); }

  std::string operator()(const Page& page, const Document& document) const {
    document_->add_page(page, document);
    return "";
  }

 private:
  std::unique_ptr<OutputDocument> document_;
};

}  // namespace

MIDAD_PLUGIN(PdfWriter)

}  // namespace midad
