#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <format>
#include <map>
#include <mutex>
#include <opencv2/imgproc.hpp>

#include "lib/files/files.hpp"
#include "lib/image_io/codecs.hpp"
#include "lib/image_io/image_format.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

const Codec& load_codec(ImageFormat format) {
  using enum ImageFormat;
  static const std::map<ImageFormat, const char*> module_names{{tiff, "tiff"},         {webp, "webp"}, {gif, "gif"},
                                                               {jpeg2000, "jpeg2000"}, {heif, "heif"}, {bmp, "opencv"},
                                                               {pnm, "opencv"}};
  static std::mutex mutex;
  static std::map<ImageFormat, const Codec*> codecs;
  const std::lock_guard lock(mutex);
  const Codec*& codec = codecs[format];
  if (codec) return *codec;
  Dl_info plugin{};
  dladdr(reinterpret_cast<void*>(&load_codec), &plugin);
  const fs::path file =
      fs::path(plugin.dli_fname).parent_path() / std::format("../libmidad_codec_{}.so", module_names.at(format));
  if (void* const library = dlopen(file.c_str(), RTLD_LAZY))
    codec = static_cast<const Codec*>(dlsym(library, "midad_codec"));
  if (!codec) throw Error(dlerror());
  return *codec;
}

bool has_pages(std::optional<ImageFormat> format) { return format == ImageFormat::tiff || format == ImageFormat::heif; }

void check_page_count(size_t page_count) {
  if (page_count > max_page_count)
    throw Error(std::format("the file has more pages than the limit of {}", max_page_count), MIDAD_LIMIT_EXCEEDED);
}

/// A file with pages. It is mapped, so that decoding a page reads that page alone.
class PagedFile {
 public:
  PagedFile(const fs::path& path, ImageFormat format) : codec_(load_codec(format)) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0 && fstat(descriptor, &status_) == 0)
      mapping_ = mmap(nullptr, static_cast<size_t>(status_.st_size), PROT_READ, MAP_PRIVATE, descriptor, 0);
    const int error = errno;
    if (descriptor >= 0) close(descriptor);
    if (mapping_ == MAP_FAILED) throw Error(std::format("cannot read {}: {}", path.string(), std::strerror(error)));
  }
  PagedFile(const PagedFile&) = delete;
  PagedFile& operator=(const PagedFile&) = delete;
  ~PagedFile() { munmap(mapping_, get_bytes().size()); }

  /// Cached for each version of a file, since a TIFF's pages form a linked list.
  std::shared_ptr<const std::vector<uint64_t>> get_page_ids() const {
    using FileVersion = std::tuple<dev_t, ino_t, off_t, time_t, long>;
    constexpr size_t max_cached_files = 256;
    static std::mutex mutex;
    static std::map<FileVersion, std::shared_ptr<const std::vector<uint64_t>>> cache;
    const FileVersion version{status_.st_dev, status_.st_ino, status_.st_size, status_.st_ctim.tv_sec,
                              status_.st_ctim.tv_nsec};
    if (const std::lock_guard lock(mutex); cache.contains(version)) return cache.at(version);
    auto page_ids = std::make_shared<const std::vector<uint64_t>>(codec_.list_pages(get_bytes()));
    if (page_ids->size() == 1) return page_ids;
    const std::lock_guard lock(mutex);
    if (cache.size() >= max_cached_files) cache.clear();
    return cache[version] = page_ids;
  }

  DecodedImage decode_page(int page) const {
    const auto page_ids = get_page_ids();
    if (page < 1 || page > std::ssize(*page_ids))
      throw Error(std::format("page {} is out of range: the file has {}", page, page_ids->size()));
    return codec_.decode(get_bytes(), (*page_ids)[static_cast<size_t>(page - 1)]);
  }

 private:
  std::string_view get_bytes() const { return {static_cast<char*>(mapping_), static_cast<size_t>(status_.st_size)}; }

  const Codec& codec_;
  struct stat status_{};
  void* mapping_ = MAP_FAILED;
};

/// Composites a transparent image on white or, if all of its opaque pixels are light, on black.
cv::Mat composite_on_background(const cv::Mat& colours, const cv::Mat& alpha) {
  cv::Mat grey = colours, opacity = alpha, premultiplied;
  if (colours.channels() == 3) {
    cv::cvtColor(colours, grey, cv::COLOR_BGR2GRAY);
    cv::cvtColor(alpha, opacity, cv::COLOR_GRAY2BGR);
  }
  cv::multiply(colours, opacity, premultiplied, 1 / 255.0);
  double min_level = 0;
  cv::minMaxLoc(grey, &min_level, nullptr, nullptr, nullptr, alpha > 127);
  return min_level > 127 ? premultiplied : cv::Mat(premultiplied + ~opacity);
}

cv::Mat remove_alpha(const cv::Mat& pixels, bool keeps_colour) {
  if (pixels.channels() == 1) return pixels;
  cv::Mat colours, alpha;
  if (pixels.channels() == 2) {
    cv::extractChannel(pixels, colours, 0);
  } else if (keeps_colour && pixels.channels() == 3) {
    return pixels;
  } else {
    cv::cvtColor(pixels, colours, keeps_colour ? cv::COLOR_BGRA2BGR : cv::COLOR_BGR2GRAY);
  }
  if (pixels.channels() == 3) return colours;
  cv::extractChannel(pixels, alpha, pixels.channels() - 1);
  // Some programs fill an unused fourth channel with zeros.
  return cv::countNonZero(alpha) == 0 ? colours : composite_on_background(colours, alpha);
}

void apply_orientation(DecodedImage& decoded, int orientation) {
  if (orientation > 4) {
    decoded.pixels = decoded.pixels.t();
    std::swap(decoded.dpi_x, decoded.dpi_y);
    decoded.pixel_aspect = 1 / decoded.pixel_aspect;
  }
  if (const int flip_code = (orientation - 1) % 4; flip_code > 0)
    cv::flip(decoded.pixels, decoded.pixels, flip_code == 1 ? 1 : flip_code == 2 ? -1 : 0);
}

template <class Decode>
DecodedImage decode_and_normalize(bool keeps_colour, const Decode& decode) {
  try {
    DecodedImage decoded = decode();
    decoded.pixels = remove_alpha(convert_to_8_bits(decoded.pixels), keeps_colour);
    apply_orientation(decoded, decoded.orientation);
    return decoded;
  } catch (const cv::Exception& error) {
    if (error.func == "validateInputImageSize") check_pixel_count(max_image_pixels, 2);
    throw Error("the image cannot be decoded: " + error.err);
  }
}

}  // namespace

cv::Mat to_grey(const cv::Mat& pixels) { return remove_alpha(convert_to_8_bits(pixels), false); }

void undo_orientation(DecodedImage& decoded) {
  // The quarter turns are each other's inverse, and every other orientation is its own.
  const int orientation = std::exchange(decoded.orientation, 1);
  if (orientation == 1) return;
  decoded.pixels = decoded.pixels.clone();
  apply_orientation(decoded, orientation == 6 ? 8 : orientation == 8 ? 6 : orientation);
}

int count_pages(const fs::path& path) {
  const auto format = detect_file_format(path);
  const size_t page_count = has_pages(format) ? PagedFile(path, format.value()).get_page_ids()->size() : 1;
  check_page_count(page_count);
  return static_cast<int>(page_count);
}

std::vector<uint64_t> list_image_pages(std::string_view bytes) {
  const auto format = detect_image_format(bytes);
  if (!has_pages(format)) return {0};
  std::vector<uint64_t> page_ids = load_codec(format.value()).list_pages(bytes);
  check_page_count(page_ids.size());
  return page_ids;
}

DecodedImage decode_image(std::string_view bytes, bool keeps_colour, std::optional<uint64_t> page_id) {
  if (bytes.empty()) throw Error("the file is empty");
  const auto format = detect_image_format(bytes);
  if (!format)
    throw Error("the file is damaged, or is not PNG, JPEG, TIFF, JPEG 2000, WebP, HEIC, AVIF, GIF, BMP or PNM");
  return decode_and_normalize(keeps_colour, [&] {
    if (format == ImageFormat::png) return decode_png(bytes);
    if (format == ImageFormat::jpeg) return decode_jpeg(bytes, keeps_colour);
    return load_codec(*format).decode(bytes, page_id ? *page_id : list_image_pages(bytes).front());
  });
}

DecodedImage read_image_file(const fs::path& path, int page, bool keeps_colour) {
  const auto format = detect_file_format(path);
  if (!has_pages(format)) return decode_image(read_bytes(path), keeps_colour);
  return decode_and_normalize(keeps_colour, [&] { return PagedFile(path, format.value()).decode_page(page); });
}

}  // namespace midad
