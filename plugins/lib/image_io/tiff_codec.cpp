// TIFF and BigTIFF: which directories are pages, and how their samples become colours.
#include <format>
#include <opencv2/imgproc.hpp>

#include "lib/image_io/codecs.hpp"
#include "lib/image_io/tiff_samples.hpp"

namespace midad {
namespace {

/// The page id of a directory that cannot be read. It stays a page, so that the loss is reported.
constexpr uint64_t damaged_directory = UINT64_MAX;
constexpr size_t max_directory_count = 20 * max_page_count;

struct Directory {
  uint64_t offset, pixel_count;
  bool is_page;

  explicit Directory(const TiffFile& file)
      : offset(TIFFCurrentDirOffset(file.get_handle())),
        pixel_count(uint64_t{file.get_field<uint32_t>(TIFFTAG_IMAGEWIDTH)} *
                    file.get_field<uint32_t>(TIFFTAG_IMAGELENGTH)),
        is_page((file.get_field<uint32_t>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) == 0) {}
};

std::span<const uint64_t> get_sub_directory_offsets(const TiffFile& file) {
  uint16_t count = 0;
  uint64_t* offsets = nullptr;
  if (!TIFFGetField(file.get_handle(), TIFFTAG_SUBIFD, &count, &offsets)) return {};
  return {offsets, count};
}

/// The pages among the current directory and its SubIFDs. A parent that is smaller than a child is its thumbnail.
std::vector<uint64_t> select_pages(std::string_view bytes, const TiffFile& file) {
  Directory parent(file);
  std::vector<uint64_t> pages;
  for (const uint64_t offset : get_sub_directory_offsets(file)) {
    if (offset == 0) continue;
    try {
      const Directory child(TiffFile(bytes, offset));
      if (!child.is_page || child.pixel_count < parent.pixel_count) continue;
      pages.push_back(offset);
      parent.is_page &= child.pixel_count == parent.pixel_count;
    } catch (const Error&) {
      if (!parent.is_page) pages.push_back(offset);
    }
  }
  if (parent.is_page) pages.insert(pages.begin(), parent.offset);
  return pages;
}

std::vector<uint64_t> list_pages(std::string_view bytes) {
  std::optional<TiffFile> file;
  try {
    file.emplace(bytes);
  } catch (const Error&) {
    return {0};  // `decode` reports the cause.
  }
  std::vector<uint64_t> pages, skipped_directories;
  for (size_t directory_count = 0; pages.size() <= max_page_count;) {
    directory_count += 1 + get_sub_directory_offsets(*file).size();
    if (directory_count > max_directory_count)
      throw Error(std::format("the TIFF file has more directories than the limit of {}", max_directory_count),
                  MIDAD_LIMIT_EXCEEDED);
    pages.append_range(select_pages(bytes, *file));
    if (pages.empty()) skipped_directories.push_back(TIFFCurrentDirOffset(file->get_handle()));
    if (TIFFLastDirectory(file->get_handle())) break;
    if (TIFFReadDirectory(file->get_handle())) continue;
    pages.push_back(damaged_directory);
    break;
  }
  // Some programs mark every page as a reduced image.
  return pages.empty() ? skipped_directories : pages;
}

cv::Mat scale_to_8_bits(const cv::Mat& samples, int bit_count) {
  if (bit_count == 8) return samples;
  if (bit_count == 16 && samples.depth() == CV_16U) return convert_to_8_bits(samples);
  double min_value = 0, max_value = std::ldexp(1.0, bit_count) - 1;
  if (samples.depth() == CV_32F) {
    // Such samples have no fixed range: it may be 0 to 1, 0 to 255 or that of the type.
    cv::minMaxLoc(samples.reshape(1), &min_value, &max_value);
    if (min_value == max_value) min_value = 0;
    if (min_value >= 0 && max_value <= 1 && max_value > 0.5) std::tie(min_value, max_value) = std::pair(0, 1);
  }
  const double scale = max_value > min_value ? 255 / (max_value - min_value) : 0;
  cv::Mat scaled;
  samples.convertTo(scaled, CV_8U, scale, -min_value * scale);
  return scaled;
}

cv::Mat apply_palette(const TiffFile& file, const cv::Mat& indices, int bit_count) {
  uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  file.check_status(indices.depth() != CV_32F &&
                    TIFFGetField(file.get_handle(), TIFFTAG_COLORMAP, &red, &green, &blue));
  cv::Mat3w entries(1, 1 << bit_count);
  for (int i = 0; i < entries.cols; ++i) entries(0, i) = {blue[i], green[i], red[i]};
  const cv::Mat3b palette = convert_to_8_bits(entries);
  const cv::Mat1w wide_indices = indices;
  cv::Mat3b colours(indices.size());
  std::transform(wide_indices[0], wide_indices[0] + wide_indices.total(), colours[0],
                 [&](uint16_t index) { return palette(0, index); });
  return colours;
}

/// For the colour spaces that need libtiff's conversion: subsampled YCbCr, old-style JPEG, L*a*b* and LogLuv.
cv::Mat decode_as_rgba(const TiffFile& file, cv::Size size, int orientation) {
  if (std::array<char, 1024> cause{}; !TIFFRGBAImageOK(file.get_handle(), cause.data()))
    throw Error(std::string("this kind of TIFF is not supported: ") + cause.data());
  cv::Mat rgba(size, CV_8UC4), colours;
  // Requesting the file's own orientation returns the rows as stored.
  file.check_status(TIFFReadRGBAImageOriented(file.get_handle(), static_cast<uint32_t>(size.width),
                                              static_cast<uint32_t>(size.height), rgba.ptr<uint32_t>(), orientation,
                                              1));
  cv::cvtColor(rgba, colours, cv::COLOR_RGBA2BGR);
  return colours;
}

bool is_uniform(const cv::Mat& pixels) {
  double min_value = 0, max_value = 0;
  cv::minMaxLoc(pixels.reshape(1), &min_value, &max_value);
  return min_value == max_value;
}

cv::Mat decode_samples(const TiffFile& file, int photometric, int colour_count) {
  const int bit_count = file.get_field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const int sample_count = file.get_field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  file.check_status(sample_count >= colour_count);
  uint16_t extra_count = 0, *extra_kinds = nullptr;
  TIFFGetFieldDefaulted(file.get_handle(), TIFFTAG_EXTRASAMPLES, &extra_count, &extra_kinds);
  const std::span kinds(extra_kinds, extra_count);
  const auto alpha_kind = std::ranges::find_if(kinds, [](uint16_t kind) { return kind != EXTRASAMPLE_UNSPECIFIED; });
  const bool declares_alpha = alpha_kind != kinds.end();
  const int alpha_index =
      declares_alpha ? std::max(sample_count - static_cast<int>(kinds.end() - alpha_kind), colour_count) : colour_count;

  cv::Mat colours = read_tiff_samples(file, std::min(alpha_index + 1, sample_count)), alpha;
  if (colours.channels() > colour_count) {
    std::vector<cv::Mat> channels;
    cv::split(colours, channels);
    cv::merge(channels.data(), static_cast<size_t>(colour_count), colours);
    // An unspecified extra sample may be infrared. It is alpha only if the colours hold nothing.
    if (declares_alpha || is_uniform(colours)) alpha = scale_to_8_bits(channels.back(), bit_count);
  }
  if (photometric == PHOTOMETRIC_PALETTE) {
    colours = apply_palette(file, colours, bit_count);
  } else {
    colours = scale_to_8_bits(colours, bit_count);
  }
  if (!alpha.empty() && declares_alpha && *alpha_kind == EXTRASAMPLE_ASSOCALPHA) {
    std::vector<cv::Mat> channels;
    cv::merge(std::vector{colours, alpha}, colours);
    unpremultiply_alpha(colours);
    cv::split(colours, channels);
    cv::merge(channels.data(), channels.size() - 1, colours);
  }
  if (photometric == PHOTOMETRIC_MINISWHITE || photometric == PHOTOMETRIC_SEPARATED) cv::bitwise_not(colours, colours);
  if (colour_count == 3) cv::cvtColor(colours, colours, cv::COLOR_RGB2BGR);
  if (colour_count == 4) colours = convert_inverted_cmyk(colours);
  if (!alpha.empty()) cv::merge(std::vector{colours, alpha}, colours);
  return colours;
}

/// The number of colour samples in a pixel, or 0 if `decode_samples` cannot interpret them.
int count_colour_samples(int photometric, int sample_count) {
  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_PALETTE:
      return 1;
    case PHOTOMETRIC_RGB:
      return sample_count >= 3 ? 3 : 1;
    case PHOTOMETRIC_YCBCR:
      return sample_count == 1 ? 1 : 0;
    case PHOTOMETRIC_SEPARATED:
      return sample_count >= 4 ? 4 : sample_count == 3 ? 3 : 1;
    default:
      return 0;
  }
}

DecodedImage decode(std::string_view bytes, uint64_t page_id) {
  if (page_id == damaged_directory) throw Error("the TIFF file is damaged: this page and any later ones are missing");
  const TiffFile file(bytes, page_id);
  const auto width = file.get_field<uint32_t>(TIFFTAG_IMAGEWIDTH),
             height = file.get_field<uint32_t>(TIFFTAG_IMAGELENGTH);
  file.check_status(width > 0 && height > 0);
  check_pixel_count(width, height);
  DecodedImage decoded;
  decoded.orientation = std::clamp<int>(file.get_field<uint16_t>(TIFFTAG_ORIENTATION), 1, 8);
  set_resolution(decoded, file.get_field<float>(TIFFTAG_XRESOLUTION), file.get_field<float>(TIFFTAG_YRESOLUTION),
                 get_units_per_inch(file.get_field<uint16_t>(TIFFTAG_RESOLUTIONUNIT)));

  const int compression = file.get_field<uint16_t>(TIFFTAG_COMPRESSION);
  if (!TIFFIsCODECConfigured(static_cast<uint16_t>(compression)))
    throw Error(std::format("TIFF files with Compression {} are not supported", compression));
  const int sample_count = file.get_field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  uint16_t photometric = file.get_field<uint16_t>(TIFFTAG_BITSPERSAMPLE) == 1 ? PHOTOMETRIC_MINISWHITE
                         : sample_count >= 3                                  ? PHOTOMETRIC_RGB
                                                                              : PHOTOMETRIC_MINISBLACK;
  TIFFGetField(file.get_handle(), TIFFTAG_PHOTOMETRIC, &photometric);
  if (photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && sample_count == 3 &&
      file.get_field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
    TIFFSetField(file.get_handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    photometric = PHOTOMETRIC_RGB;
  }
  const int colour_count = count_colour_samples(photometric, sample_count);
  decoded.pixels = colour_count == 0 || compression == COMPRESSION_OJPEG
                       ? decode_as_rgba(file, {static_cast<int>(width), static_cast<int>(height)}, decoded.orientation)
                       : decode_samples(file, photometric, colour_count);
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode, midad::list_pages};
