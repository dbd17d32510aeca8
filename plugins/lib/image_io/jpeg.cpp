#include <cstdio>
// jpeglib.h needs FILE.
#include <jpeglib.h>
// jerror.h needs the configuration that jpeglib.h includes.
#include <jerror.h>

#include <midad/value.hpp>

#include "lib/image_io/codecs.hpp"

namespace midad {
namespace {

[[noreturn]] void throw_error(j_common_ptr state) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  state->err->format_message(state, cause.data());
  throw Error(std::string("the JPEG file is damaged: ") + cause.data());
}

constexpr auto truncation_message = "the JPEG file is truncated";

/// libjpeg only warns where it invents pixels. At the end of the input it warns and supplies an EOI marker, and it
/// warns again if entropy-coded data is missing too.
void handle_warning(j_common_ptr state, int level) {
  if (level >= 0) return;
  const int code = state->err->msg_code;
  bool& has_reached_eof = *static_cast<bool*>(state->client_data);
  has_reached_eof |= code == JWRN_JPEG_EOF;
  if (code != JWRN_HIT_MARKER && code != JWRN_HUFF_BAD_CODE && code != JWRN_ARITH_BAD_CODE && code != JWRN_MUST_RESYNC)
    return;
  if (has_reached_eof) throw Error(truncation_message);
  throw_error(state);
}

/// Whether every coefficient of every component has been read. Arithmetic decoding cannot detect missing data.
bool has_all_scans(const jpeg_decompress_struct& state) {
  for (int i = 0; i < state.num_components; ++i) {
    if (!state.comp_info[i].quant_table) return false;
    if (state.progressive_mode && std::ranges::count(state.coef_bits[i], 0) != DCTSIZE2) return false;
  }
  return !state.arith_code;
}

struct JpegReader {
  jpeg_error_mgr errors{};
  jpeg_decompress_struct state{};
  bool has_reached_eof = false;

  JpegReader() {
    state.err = jpeg_std_error(&errors);
    errors.error_exit = throw_error;
    errors.emit_message = handle_warning;
    state.client_data = &has_reached_eof;
    jpeg_create_decompress(&state);
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&state); }
};

}  // namespace

DecodedImage decode_jpeg(std::string_view bytes, bool keeps_colour) {
  JpegReader reader;
  jpeg_decompress_struct& state = reader.state;
  jpeg_mem_src(&state, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&state, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&state, TRUE);
  check_pixel_count(state.image_width, state.image_height);
  if (state.num_components != 4)
    state.out_color_space = keeps_colour && state.num_components == 3 ? JCS_EXT_BGR : JCS_GRAYSCALE;

  DecodedImage decoded;
  decoded.is_plain_jpeg = state.jpeg_color_space == JCS_GRAYSCALE || state.jpeg_color_space == JCS_YCbCr;
  // JFIF's units are those of EXIF, less one.
  set_resolution(decoded, state.X_density, state.Y_density, get_units_per_inch(state.density_unit + 1));
  for (const auto* marker = state.marker_list; marker; marker = marker->next) {
    const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (content.size() > 6 && content.starts_with("Exif")) apply_exif(decoded, content.substr(6));
  }
  jpeg_start_decompress(&state);
  decoded.pixels.create(static_cast<int>(state.output_height), static_cast<int>(state.output_width),
                        CV_8UC(state.output_components));
  while (state.output_scanline < state.output_height) {
    JSAMPROW row = decoded.pixels.ptr(static_cast<int>(state.output_scanline));
    jpeg_read_scanlines(&state, &row, 1);
  }
  if (reader.has_reached_eof && !has_all_scans(state)) throw Error(truncation_message);
  // Files with Adobe's marker hold the inks inverted.
  if (state.output_components == 4)
    decoded.pixels = convert_inverted_cmyk(state.saw_Adobe_marker ? decoded.pixels : cv::Mat(~decoded.pixels));
  return decoded;
}

}  // namespace midad
