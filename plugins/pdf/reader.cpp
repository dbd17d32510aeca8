// The reader of PDF files. Poppler renders each page at the resolution of its scan.
#include <poppler-document.h>
#include <poppler-page-renderer.h>
#include <poppler-page.h>

#include <format>
#include <list>
#include <midad/document.hpp>
#include <midad/io.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <mutex>

#include "lib/files/files.hpp"
#include "lib/image_io/image_file.hpp"
#include "pdf/isolated_page.hpp"
#include "pdf/pdfa/converter.hpp"

namespace midad {
namespace {

constexpr size_t max_page_count = 100'000;

/// Poppler reports what it cannot render only to a callback, and renders the rest.
thread_local std::string render_error;
void record_render_error(const std::string& message, void*) {
  const std::string lower_case_message = to_lower_case(message);
  const std::array keywords{"stream", "jbig2", "jpx", "ccitt", "image parameters", "xobject"};
  if (render_error.empty() &&
      std::ranges::any_of(keywords, [&](const char* keyword) { return lower_case_message.contains(keyword); }) &&
      !lower_case_message.contains("length"))
    render_error = message;
}

Value render_page(const poppler::page& page, const IsolatedPage& isolated) {
  // Poppler would render a damaged JPEG without an error.
  for (const auto& jpeg : isolated.jpeg_images) {
    if (view_bytes(*jpeg).starts_with("\xFF\xD8")) decode_image(view_bytes(*jpeg));
  }
  const int width = std::max(1, cvRound(isolated.view.width * isolated.pixels_per_unit)),
            height = std::max(1, cvRound(isolated.view.height * isolated.pixels_per_unit));
  poppler::page_renderer renderer;
  renderer.set_render_hints(poppler::page_renderer::antialiasing | poppler::page_renderer::text_antialiasing);
  renderer.set_image_format(poppler::image::format_gray8);
  render_error.clear();
  // Poppler rounds an image's far edges outwards, and would resample a scan that ends exactly on the page's.
  constexpr double inset = 0.05;
  poppler::image image = renderer.render_page(&page, 72 * (width - inset) / isolated.view.width,
                                              72 * (height - inset) / isolated.view.height, 0, 0, width, height);
  if (!image.is_valid() || !render_error.empty())
    throw Error("the page is damaged" + (render_error.empty() ? "" : ": " + render_error));
  return from_mat<Image>(
      cv::Mat(image.height(), image.width(), CV_8U, image.data(), static_cast<size_t>(image.bytes_per_row())));
}

/// Returns `PdfPageInfo::word_boxes`.
std::vector<double> find_word_boxes(const poppler::page& page, const PageView& view) {
  std::vector<double> boxes;
  for (const poppler::text_box& word : page.text_list()) {
    const poppler::rectf box = word.bbox();
    boxes.insert(boxes.end(), {box.left() / view.width, box.top() / view.height, box.right() / view.width,
                               box.bottom() / view.height, word.rotation() % 2 == 1 ? 1.0 : 0.0});
  }
  return boxes;
}

class PdfReader {
 public:
  static constexpr auto name = "pdf_pages";
  static constexpr auto summary = "Reads the pages of PDF files.";
  static constexpr uint32_t flags = MIDAD_READER;
  static constexpr auto protected_suffixes = ".pdf";
  using Extensions = ExtensionList<ReaderExtension>;

  bool open(const OpenRequest& request) {
    // A PDF holds no ground truth, so it is ignored in a directory of labelled data.
    if (request.pixels || (request.needs_labels && !request.directory.empty())) return false;
    if (!(request.content ? is_pdf_content(request.content) : is_pdf_file(request.path))) return false;
    static std::once_flag callback_flag;
    std::call_once(callback_flag, poppler::set_debug_error_function, record_render_error, nullptr);
    constexpr double page_byte_count = 1 << 20;
    entry_ = {};
    entry_.source = request.content ? request.name : request.path;
    entry_.content = request.content;
    entry_.byte_count = page_byte_count;
    const auto pdf = open_pdf(entry_.source, entry_.content);
    const size_t page_count = pdf->getAllPages().size();
    if (page_count == 0 || page_count > max_page_count) {
      throw Error(std::format("a PDF must have from 1 to {} pages", max_page_count),
                  page_count == 0 ? MIDAD_BAD_INPUT : MIDAD_LIMIT_EXCEEDED);
    }
    // A trial conversion refuses the file before any page is read.
    if (request.is_pdfa) convert_to_pdfa(*open_pdf(entry_.source, entry_.content));
    entry_.page_count = static_cast<int>(page_count);
    release_file({entry_.source, entry_.content, pdf});
    return true;
  }

  std::optional<PageEntry> next() {
    if (entry_.page_number == entry_.page_count) return std::nullopt;
    entry_.done_fraction = static_cast<double>(entry_.page_number++) / entry_.page_count;
    return entry_;
  }

  /// The document also has the fields of a `PdfPageInfo`.
  Document operator()(const PageEntry& entry, const OpenRequest& options) const {
    OpenFile file = acquire_file({entry.source, entry.content, nullptr});
    const auto isolated = [&] {
      try {
        return IsolatedPage(*file.pdf, static_cast<size_t>(entry.page_number - 1));
      } catch (const std::exception& error) {
        release_file(std::move(file));
        if (dynamic_cast<const Error*>(&error)) throw;
        const auto* const qpdf_error = dynamic_cast<const QPDFExc*>(&error);
        throw Error(qpdf_error ? "the page is damaged: " + qpdf_error->getMessageDetail() : error.what());
      }
    }();
    release_file(std::move(file));

    const std::string_view bytes = view_bytes(*isolated.file);
    if (bytes.size() > INT_MAX) throw Error("the page is larger than the limit of 2 GB", MIDAD_LIMIT_EXCEEDED);
    const std::unique_ptr<poppler::document> pdf(
        poppler::document::load_from_raw_data(bytes.data(), static_cast<int>(bytes.size())));
    const std::unique_ptr<poppler::page> page(pdf ? pdf->create_page(0) : nullptr);
    if (!page) throw Error("the page is damaged");
    PdfPageInfo info;
    info.is_from_pdf = true;
    info.has_invisible_text = isolated.had_invisible_text;
    if (isolated.has_visible_text || isolated.has_annotations) info.word_boxes = find_word_boxes(*page, isolated.view);
    const bool has_text = isolated.had_invisible_text || (isolated.has_visible_text && !info.word_boxes.empty());
    Document document;
    document.unknown_fields = Record(info);
    document.is_skipped = has_text && options.existing_text == "skip";
    if (!document.is_skipped) document.lines.emplace_back().image = document.scan = render_page(*page, isolated);
    return document;
  }

 private:
  /// qpdf does not let two threads share a file.
  struct OpenFile {
    std::string path;
    Value content;
    std::shared_ptr<QPDF> pdf;

    bool has_same_source(const OpenFile& other) const {
      return path == other.path && content.raw() == other.content.raw();
    }
  };

  /// Sets `file.pdf` to an idle handle on its source, or to a new one.
  OpenFile acquire_file(OpenFile file) const {
    std::unique_lock lock(mutex_);
    const auto idle =
        std::ranges::find_if(idle_files_, [&](const OpenFile& other) { return file.has_same_source(other); });
    if (idle != idle_files_.end()) {
      file.pdf = std::move(idle->pdf);
      idle_files_.erase(idle);
      return file;
    }
    lock.unlock();
    file.pdf = open_pdf(file.path, file.content);
    return file;
  }

  /// Opening takes time in proportion to the page count, so only other files are evicted.
  void release_file(OpenFile file) const {
    constexpr size_t max_idle_count = 8;
    file.pdf->getWarnings();  // Clears them.
    const std::lock_guard lock(mutex_);
    idle_files_.push_back(std::move(file));
    while (idle_files_.size() > max_idle_count && !idle_files_.front().has_same_source(idle_files_.back()))
      idle_files_.pop_front();
  }

  PageEntry entry_;
  mutable std::mutex mutex_;
  mutable std::list<OpenFile> idle_files_;
};

}  // namespace

MIDAD_PLUGIN(PdfReader)

}  // namespace midad
