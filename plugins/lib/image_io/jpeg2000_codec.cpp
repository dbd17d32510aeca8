// JP2 and JPX files, and bare JPEG 2000 codestreams.
#include <openjpeg.h>

#include <memory>
#include <opencv2/imgproc.hpp>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

struct MemoryInput {
  std::string_view bytes;
  size_t offset = 0;

  bool seek(OPJ_OFF_T target) {
    offset = std::min(static_cast<size_t>(target), bytes.size());
    return offset == static_cast<size_t>(target);
  }
};

auto open_stream(MemoryInput& input) {
  std::unique_ptr<opj_stream_t, decltype(&opj_stream_destroy)> stream(opj_stream_default_create(OPJ_TRUE),
                                                                      opj_stream_destroy);
  if (!stream) throw std::bad_alloc();
  opj_stream_set_user_data(stream.get(), &input, nullptr);
  opj_stream_set_user_data_length(stream.get(), input.bytes.size());
  opj_stream_set_read_function(stream.get(), [](void* buffer, OPJ_SIZE_T size, void* data) {
    auto& self = *static_cast<MemoryInput*>(data);
    const size_t count = self.bytes.copy(static_cast<char*>(buffer), size, self.offset);
    self.offset += count;
    return count == 0 ? static_cast<OPJ_SIZE_T>(-1) : count;
  });
  opj_stream_set_skip_function(stream.get(), [](OPJ_OFF_T size, void* data) -> OPJ_OFF_T {
    auto& self = *static_cast<MemoryInput*>(data);
    return self.seek(static_cast<OPJ_OFF_T>(self.offset) + size) ? size : -1;
  });
  opj_stream_set_seek_function(stream.get(), [](OPJ_OFF_T target, void* data) -> OPJ_BOOL {
    return static_cast<MemoryInput*>(data)->seek(target);
  });
  return stream;
}

/// The content of the first box of `type` among `boxes`; empty if there is none.
std::string_view find_box(std::string_view boxes, std::string_view type) {
  for (size_t size = 0; (size = read_big_endian(boxes, 0, 4)) >= 8 && size <= boxes.size(); boxes.remove_prefix(size)) {
    if (boxes.substr(4, 4) == type) return boxes.substr(8, size - 8);
  }
  return {};
}

/// OpenJPEG does not expose the capture and display resolution boxes.
void read_resolution(DecodedImage& decoded, std::string_view bytes) {
  const std::string_view parent = find_box(find_box(bytes, "jp2h"), "res ");
  for (const char* type : {"resd", "resc"}) {
    const std::string_view box = find_box(parent, type);
    if (box.size() < 10) continue;
    const auto get_pixels_per_metre = [&](size_t axis) {
      return std::pow(10.0, static_cast<int8_t>(box[8 + axis])) * read_big_endian(box, 4 * axis, 2) /
             std::max(read_big_endian(box, 4 * axis + 2, 2), 1U);
    };
    set_resolution(decoded, get_pixels_per_metre(1), get_pixels_per_metre(0), metres_per_inch);
  }
}

cv::Mat convert_component(const opj_image_comp_t& component, cv::Size size) {
  if (!component.data) throw Error("the JPEG 2000 file has a component without data");
  const cv::Mat samples(static_cast<int>(component.h), static_cast<int>(component.w), CV_32S, component.data);
  const double range = std::ldexp(1.0, static_cast<int>(component.prec));
  const bool is_16_bit = component.prec == 16;
  const double scale = is_16_bit ? 1 : 255 / (range - 1);
  cv::Mat channel;
  samples.convertTo(channel, is_16_bit ? CV_16U : CV_8U, scale, component.sgnd ? scale * range / 2 : 0);
  if (channel.size() != size) cv::resize(channel, channel, size);
  return channel;
}

cv::Mat convert_image(const opj_image_t& image) {
  const std::span components(image.comps, image.numcomps);
  const size_t colour_count = image.color_space == OPJ_CLRSPC_CMYK && components.size() >= 4 ? 4
                              : components.size() >= 3                                       ? 3
                                                                                             : 1;
  const cv::Size size(static_cast<int>(components[0].w), static_cast<int>(components[0].h));
  std::vector<cv::Mat> channels;
  for (const auto& component : components.first(colour_count)) channels.push_back(convert_component(component, size));
  const bool is_ycc =
      colour_count == 3 && (image.color_space == OPJ_CLRSPC_SYCC || image.color_space == OPJ_CLRSPC_EYCC ||
                            components[1].dx != components[0].dx);
  if (colour_count == 3) std::swap(channels[is_ycc ? 1 : 0], channels[2]);
  if (!std::ranges::all_of(channels, [&](const cv::Mat& channel) { return channel.depth() == channels[0].depth(); }))
    std::ranges::transform(channels, channels.begin(), convert_to_8_bits);
  cv::Mat pixels;
  cv::merge(channels, pixels);
  pixels = convert_to_8_bits(pixels);
  if (is_ycc) cv::cvtColor(pixels, pixels, cv::COLOR_YCrCb2BGR);
  if (colour_count == 4) pixels = convert_inverted_cmyk(~pixels);
  if (components.size() == colour_count) return pixels;
  const opj_image_comp_t& alpha = components[colour_count];
  cv::merge(std::vector{pixels, convert_to_8_bits(convert_component(alpha, size))}, pixels);
  constexpr int premultiplied_opacity = 2;
  if (alpha.alpha == premultiplied_opacity) unpremultiply_alpha(pixels);
  return pixels;
}

DecodedImage decode(std::string_view bytes, uint64_t) {
  MemoryInput input{bytes};
  const auto stream = open_stream(input);
  std::string first_error;
  const std::unique_ptr<opj_codec_t, decltype(&opj_destroy_codec)> codec(
      opj_create_decompress(bytes.starts_with("\xFF\x4F") ? OPJ_CODEC_J2K : OPJ_CODEC_JP2), opj_destroy_codec);
  opj_set_error_handler(
      codec.get(),
      [](const char* message, void* data) {
        if (auto& error = *static_cast<std::string*>(data); error.empty()) error = message;
      },
      &first_error);
  const auto check_status = [&](bool has_succeeded) {
    if (!has_succeeded) throw Error("the JPEG 2000 file is damaged: " + first_error.substr(0, first_error.find('\n')));
  };
  opj_dparameters_t parameters;
  opj_set_default_decoder_parameters(&parameters);
  std::unique_ptr<opj_image_t, decltype(&opj_image_destroy)> image(nullptr, opj_image_destroy);
  check_status(opj_setup_decoder(codec.get(), &parameters));
  check_status(opj_read_header(stream.get(), codec.get(), std::out_ptr(image)));
  check_pixel_count(image->x1 - image->x0, image->y1 - image->y0);
  check_status(opj_decode(codec.get(), stream.get(), image.get()) && opj_end_decompress(codec.get(), stream.get()));
  DecodedImage decoded{convert_image(*image)};
  read_resolution(decoded, bytes);
  return decoded;
}

}  // namespace
}  // namespace midad

const midad::Codec midad_codec{midad::decode};
