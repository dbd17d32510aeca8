// Orientation and resolution.
#include <libexif/exif-data.h>

#include <memory>

#include "lib/image_io/codecs.hpp"

using namespace std::string_view_literals;

namespace midad {

void set_resolution(DecodedImage& decoded, double x, double y, double units_per_inch) {
  if (!(x > 0) || !std::isfinite(x)) return;
  // A missing or implausible vertical figure means square pixels.
  constexpr double max_aspect = 8;
  if (!(y >= x / max_aspect && y <= x * max_aspect)) y = x;
  decoded.dpi_x = x * units_per_inch;
  decoded.dpi_y = y * units_per_inch;
  decoded.pixel_aspect = x / y;
}

void apply_exif(DecodedImage& decoded, std::string_view exif) {
  constexpr auto prefix = "Exif\0\0"sv;
  const std::string block = std::string(exif.starts_with(prefix) ? ""sv : prefix).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(exif_data_new(), exif_data_unref);
  if (!data) throw std::bad_alloc();
  // That option would add default entries, such as 72 dpi.
  exif_data_unset_option(data.get(), EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
  exif_data_load_data(data.get(), reinterpret_cast<const uint8_t*>(block.data()), static_cast<unsigned>(block.size()));
  const ExifByteOrder order = exif_data_get_byte_order(data.get());
  const auto get_number = [&](ExifTag tag, double fallback) -> double {
    const ExifEntry* entry = exif_content_get_entry(data->ifd[EXIF_IFD_0], tag);
    if (!entry || entry->size < exif_format_get_size(entry->format)) return fallback;
    if (entry->format == EXIF_FORMAT_SHORT) return exif_get_short(entry->data, order);
    if (entry->format == EXIF_FORMAT_LONG) return exif_get_long(entry->data, order);
    if (entry->format != EXIF_FORMAT_RATIONAL) return fallback;
    const ExifRational value = exif_get_rational(entry->data, order);
    return value.denominator == 0 ? fallback : static_cast<double>(value.numerator) / value.denominator;
  };
  if (const double orientation = get_number(EXIF_TAG_ORIENTATION, 0); orientation >= 1 && orientation <= 8)
    decoded.orientation = static_cast<int>(orientation);

  // Encoders write 72 or 96 dpi into the container as a placeholder.
  constexpr double min_measured_dpi = 100;
  const double units_per_inch =
      get_units_per_inch(static_cast<int>(std::min(get_number(EXIF_TAG_RESOLUTION_UNIT, 2), 4.0)));
  const double x = get_number(EXIF_TAG_X_RESOLUTION, 0), container_dpi = std::max(decoded.dpi_x, decoded.dpi_y);
  if (container_dpi < min_measured_dpi && x * units_per_inch > container_dpi)
    set_resolution(decoded, x, get_number(EXIF_TAG_Y_RESOLUTION, 0), units_per_inch);
}

}  // namespace midad
