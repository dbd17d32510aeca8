// HEIC and AVIF. Each top-level image is a page; thumbnails, depth maps and tiles are not top-level.
#include <libheif/heif.h>

#include <memory>
#include <opencv2/imgproc.hpp>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

[[maybe_unused]] const heif_error init_status = heif_init(nullptr);

template <class T, auto Release>
using Handle = std::unique_ptr<T, decltype([](T* pointer) { Release(pointer); })>;

void check_status(const heif_error& status) {
  if (status.code != heif_error_Ok)
    throw Error(std::string("the HEIC or AVIF file cannot be decoded: ") + status.message);
}

auto open_context(std::string_view bytes) {
  std::shared_ptr<heif_context> context(heif_context_alloc(), heif_context_free);
  heif_context_set_max_decoding_threads(context.get(), 0);
  check_status(heif_context_read_from_memory_without_copy(context.get(), bytes.data(), bytes.size(), nullptr));
  return context;
}

std::vector<uint64_t> list_pages(std::string_view bytes) try {
  const auto context = open_context(bytes);
  const int count = heif_context_get_number_of_top_level_images(context.get());
  std::vector<heif_item_id> ids(static_cast<size_t>(std::max(count, 1)));
  heif_context_get_list_of_top_level_image_IDs(context.get(), ids.data(), count);
  return {ids.begin(), ids.end()};
} catch (const Error&) {
  return {0};  // `decode` reports the cause.
}

void read_resolution(DecodedImage& decoded, const heif_image_handle* handle) {
  heif_item_id id = 0;
  if (heif_image_handle_get_list_of_metadata_block_IDs(handle, "Exif", &id, 1) < 1) return;
  std::string block(heif_image_handle_get_metadata_size(handle, id), '\0');
  check_status(heif_image_handle_get_metadata(handle, id, block.data()));
  const size_t header_offset = size_t{4} + read_big_endian(block, 0, 4);
  if (header_offset < block.size()) apply_exif(decoded, std::string_view(block).substr(header_offset));
  // libheif has applied the container's rotation and mirroring, which EXIF only repeats.
  if (std::exchange(decoded.orientation, 1) > 4) set_resolution(decoded, decoded.dpi_y, decoded.dpi_x, 1);
}

DecodedImage decode(std::string_view bytes, uint64_t page_id) {
  const auto context = open_context(bytes);
  Handle<heif_image_handle, heif_image_handle_release> handle;
  check_status(heif_context_get_image_handle(context.get(), static_cast<heif_item_id>(page_id), std::out_ptr(handle)));
  check_pixel_count(static_cast<size_t>(heif_image_handle_get_width(handle.get())),
                    static_cast<size_t>(heif_image_handle_get_height(handle.get())));
  const bool has_alpha = heif_image_handle_has_alpha_channel(handle.get()) != 0;
  const Handle<heif_decoding_options, heif_decoding_options_free> options(heif_decoding_options_alloc());
  options->convert_hdr_to_8bit = 1;
  Handle<heif_image, heif_image_release> image;
  check_status(heif_decode_image(handle.get(), std::out_ptr(image), heif_colorspace_RGB,
                                 has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB,
                                 options.get()));
  int stride = 0;
  uint8_t* const data = heif_image_get_plane(image.get(), heif_channel_interleaved, &stride);
  if (!data) throw Error("the HEIC or AVIF file has no pixels");
  const cv::Mat rgb(heif_image_get_height(image.get(), heif_channel_interleaved),
                    heif_image_get_width(image.get(), heif_channel_interleaved), has_alpha ? CV_8UC4 : CV_8UC3, data,
                    static_cast<size_t>(stride));
  DecodedImage decoded;
  cv::cvtColor(rgb, decoded.pixels, has_alpha ? cv::COLOR_RGBA2BGRA : cv::COLOR_RGB2BGR);
  if (has_alpha && heif_image_handle_is_premultiplied_alpha(handle.get())) unpremultiply_alpha(decoded.pixels);
  read_resolution(decoded, handle.get());
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode, midad::list_pages};
