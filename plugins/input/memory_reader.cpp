// The reader of pixel arrays and image files that are in memory.
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

#include "input/document_loader.hpp"
#include "lib/image_io/image_format.hpp"

namespace midad {
namespace {

/// The reader's own fields of a `PageEntry`.
struct MemoryPage : RecordView<MemoryPage> {
  Value pixels;
  std::string page_id;  ///< In decimal, since a number cannot hold 64 bits.

  MemoryPage() = default;
  explicit MemoryPage(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("pixels", &MemoryPage::pixels);
    visit("page_id", &MemoryPage::page_id);
  }
};

cv::Mat convert_array(const midad_value& tensor) {
  const auto channel_count = static_cast<int>(tensor.rank == 3 ? std::min<int64_t>(tensor.shape[2], 5) : 1);
  if (tensor.rank < 2 || tensor.rank > 3 || tensor.count == 0 || channel_count > 4)
    throw Error("an array must have the shape (height, width) or (height, width, up to 4 channels)");
  check_pixel_count(static_cast<size_t>(tensor.shape[0]), static_cast<size_t>(tensor.shape[1]));
  const cv::Mat pixels(static_cast<int>(tensor.shape[0]), static_cast<int>(tensor.shape[1]),
                       CV_MAKETYPE(tensor.element == MIDAD_U8 ? CV_8U : CV_32F, channel_count), tensor.data);
  if (channel_count < 3) return to_grey(pixels);
  cv::Mat bgr;
  cv::cvtColor(pixels, bgr, channel_count == 3 ? cv::COLOR_RGB2BGR : cv::COLOR_RGBA2BGRA);
  return to_grey(bgr);
}

class MemoryReader {
 public:
  static constexpr auto name = "pixels";
  static constexpr auto summary = "Reads pixel arrays and image files that are in memory.";
  static constexpr uint32_t flags = MIDAD_READER;
  using Extensions = ExtensionList<ReaderExtension>;

  bool open(const OpenRequest& request) {
    if (!request.pixels && !(request.content && detect_image_format(request.content.get_bytes()))) return false;
    page_ids_ = request.pixels ? std::vector<uint64_t>(1) : list_image_pages(request.content.get_bytes());
    request_ = request;
    page_index_ = 0;
    return true;
  }

  std::optional<PageEntry> next() {
    if (page_index_ == page_ids_.size()) {
      request_ = {};
      return std::nullopt;
    }
    PageEntry entry;
    entry.source = request_.pixels ? request_.path : request_.name;
    entry.content = request_.content;
    // An array is weighted like a compressed file.
    entry.byte_count = static_cast<double>(request_.pixels ? request_.pixels.size() / 8 : request_.content.size());
    entry.page_number = static_cast<int>(page_index_ + 1);
    entry.page_count = static_cast<int>(page_ids_.size());
    entry.done_fraction = static_cast<double>(page_index_) / entry.page_count;
    MemoryPage page;
    page.pixels = request_.pixels;
    page.page_id = std::to_string(page_ids_[page_index_++]);
    entry.unknown_fields = Record(page);
    return entry;
  }

  Document operator()(const PageEntry& entry, const OpenRequest&) const {
    const MemoryPage page(entry.unknown_fields);
    return make_image_document(page.pixels ? DecodedImage{convert_array(*page.pixels.raw())}
                                           : decode_image(entry.content.get_bytes(), false, std::stoull(page.page_id)));
  }

 private:
  OpenRequest request_;
  std::vector<uint64_t> page_ids_;
  size_t page_index_ = 0;
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::MemoryReader)
