#include "lib/image_io/tiff_samples.hpp"

#include <libdeflate.h>

#include <cstring>
#include <format>

#include "lib/image_io/image_file.hpp"

namespace midad {
namespace {

/// Expands rows of big-endian bit fields to one `T` for each sample.
template <class T>
cv::Mat unpack_bits(const uint8_t* data, size_t row_bytes, cv::Size size, unsigned bit_count) {
  cv::Mat_<T> samples(size);
  for (int y = 0; y < size.height; ++y) {
    const uint8_t* byte = data + static_cast<size_t>(y) * row_bytes;
    T* const row = samples[y];
    if (bit_count == 1) {
      for (int x = 0; x < size.width; ++x) row[x] = (byte[x >> 3] >> (~x & 7)) & 1;
      continue;
    }
    unsigned buffer = 0, buffered_bits = 0;
    for (int x = 0; x < size.width; ++x) {
      for (; buffered_bits < bit_count; buffered_bits += 8) buffer = buffer << 8 | *byte++;
      buffered_bits -= bit_count;
      row[x] = static_cast<T>((buffer >> buffered_bits) & ((1U << bit_count) - 1));
    }
  }
  return samples;
}

/// One channel of `size` samples, from a decoded strip or tile. May alias and modify `data`.
cv::Mat unpack_block(uint8_t* data, size_t row_bytes, cv::Size size, unsigned bit_count, unsigned sample_format) {
  const auto wrap = [&](int depth) { return cv::Mat(size, depth, data, row_bytes); };
  cv::Mat samples;
  if (sample_format == SAMPLEFORMAT_IEEEFP) {
    wrap(bit_count == 16 ? CV_16F : bit_count == 32 ? CV_32F : CV_64F).convertTo(samples, CV_32F);
    cv::patchNaNs(samples);
  } else if (bit_count == 32) {
    samples = wrap(CV_32S);
    if (sample_format == SAMPLEFORMAT_INT) cv::bitwise_xor(samples, cv::Scalar(INT32_MIN), samples);
    cv::Mat1f values(size);
    for (int y = 0; y < size.height; ++y) std::copy_n(samples.ptr<uint32_t>(y), size.width, values[y]);
    samples = values;
  } else {
    samples = bit_count == 8    ? wrap(CV_8U)
              : bit_count == 16 ? wrap(CV_16U)
              : bit_count < 8   ? unpack_bits<uint8_t>(data, row_bytes, size, bit_count)
                                : unpack_bits<uint16_t>(data, row_bytes, size, bit_count);
    if (sample_format == SAMPLEFORMAT_INT) cv::bitwise_xor(samples, cv::Scalar(1 << (bit_count - 1)), samples);
  }
  return samples;
}

/// libtiff ignores the checksum of a stream that is longer than its block, as a damaged one often is.
void verify_deflate_checksum(const TiffFile& file, uint32_t block_index, std::span<uint8_t> scratch) {
  const int compression = file.get_field<uint16_t>(TIFFTAG_COMPRESSION);
  if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE) return;
  if (file.get_field<uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) return;
  const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)> decompressor(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (!decompressor) throw std::bad_alloc();
  const std::string_view stream = file.get_raw_block(block_index);
  if (size_t size = 0; libdeflate_zlib_decompress(decompressor.get(), stream.data(), stream.size(), scratch.data(),
                                                  scratch.size(), &size) != LIBDEFLATE_SUCCESS)
    throw Error(std::format("the TIFF file is damaged: strip or tile {} is not a valid Deflate stream", block_index));
}

}  // namespace

cv::Mat read_tiff_samples(const TiffFile& file, int channel_count) {
  TIFF* const tiff = file.get_handle();
  const unsigned bit_count = file.get_field<uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const unsigned sample_format = file.get_field<uint16_t>(TIFFTAG_SAMPLEFORMAT);
  const bool is_float = sample_format == SAMPLEFORMAT_IEEEFP;
  const bool has_supported_depth = is_float ? bit_count == 16 || bit_count == 32 || bit_count == 64
                                            : (bit_count >= 1 && bit_count <= 16) || bit_count == 32;
  const int sample_count = file.get_field<uint16_t>(TIFFTAG_SAMPLESPERPIXEL);
  if (!has_supported_depth || sample_format > SAMPLEFORMAT_VOID || sample_count > CV_CN_MAX)
    throw Error(
        std::format("TIFF files with SamplesPerPixel {}, BitsPerSample {} and SampleFormat {} are not supported",
                    sample_count, bit_count, sample_format));

  const auto width = file.get_field<uint32_t>(TIFFTAG_IMAGEWIDTH),
             height = file.get_field<uint32_t>(TIFFTAG_IMAGELENGTH);
  const bool is_tiled = TIFFIsTiled(tiff) != 0;
  const bool is_planar = file.get_field<uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  const uint32_t block_width = is_tiled ? file.get_field<uint32_t>(TIFFTAG_TILEWIDTH) : width;
  // Some programs pad the last strip to RowsPerStrip, which may exceed the height or be 2^32 - 1.
  const auto strip_height = file.get_field<uint32_t>(TIFFTAG_ROWSPERSTRIP);
  const uint32_t block_height = is_tiled                       ? file.get_field<uint32_t>(TIFFTAG_TILELENGTH)
                                : strip_height < height + 1024 ? strip_height
                                                               : height;
  const int block_channels = is_planar ? 1 : sample_count;
  check_pixel_count(block_width, block_height);
  check_pixel_count(block_width, static_cast<size_t>(block_channels));
  const size_t row_bytes = (size_t{block_width} * static_cast<size_t>(block_channels) * bit_count + 7) / 8;
  const size_t block_bytes = row_bytes * block_height;
  file.check_status(block_bytes > 0);
  // Zeroed, since the fax decoders leave the rows after an end-of-page code untouched.
  const std::unique_ptr<uint8_t, decltype(&std::free)> block(static_cast<uint8_t*>(std::calloc(block_bytes, 1)),
                                                             std::free);
  if (!block) throw std::bad_alloc();

  const int depth = is_float || bit_count > 16 ? CV_32F : bit_count > 8 ? CV_16U : CV_8U;
  cv::Mat pixels(static_cast<int>(height), static_cast<int>(width), CV_MAKETYPE(depth, channel_count));
  const auto plane_count = static_cast<uint16_t>(is_planar ? channel_count : 1);
  for (uint16_t plane = 0; plane < plane_count; ++plane) {
    std::vector<int> channel_map;
    for (int i = 0; i < (is_planar ? 1 : channel_count); ++i) channel_map.insert(channel_map.end(), {i, plane + i});
    for (uint32_t y = 0; y < height; y += block_height) {
      for (uint32_t x = 0; x < width; x += block_width) {
        const cv::Size size(static_cast<int>(std::min(block_width, width - x)),
                            static_cast<int>(std::min(block_height, height - y)));
        const auto capacity = static_cast<tmsize_t>(block_bytes);
        const uint32_t index = is_tiled ? TIFFComputeTile(tiff, x, y, 0, plane) : TIFFComputeStrip(tiff, y, plane);
        verify_deflate_checksum(file, index, {block.get(), block_bytes});
        const tmsize_t decoded_bytes =
            (is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, index, block.get(), capacity);
        file.check_status(decoded_bytes >= static_cast<tmsize_t>(row_bytes) * size.height);
        const cv::Mat samples =
            unpack_block(block.get(), row_bytes, {size.width * block_channels, size.height}, bit_count, sample_format)
                .reshape(block_channels);
        cv::Mat target = pixels(cv::Rect({static_cast<int>(x), static_cast<int>(y)}, size));
        if (block_channels == channel_count) {
          samples.copyTo(target);
        } else {
          cv::mixChannels(&samples, 1, &target, 1, channel_map.data(), channel_map.size() / 2);
        }
        if (bit_count == 1) std::memset(block.get(), 0, block_bytes);
      }
    }
  }
  return pixels;
}

}  // namespace midad
