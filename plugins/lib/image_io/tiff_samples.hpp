// Unpacks the strips or tiles of a TIFF directory.
#pragma once

#include <opencv2/core.hpp>

#include "lib/image_io/tiff_file.hpp"

namespace midad {

/// The first `channel_count` samples of each pixel, with their stored values: CV_8U up to 8 bits, CV_16U up to 16 and
/// CV_32F above that or for floating point. Signed integers are offset to be unsigned. Takes either planar
/// configuration, but no subsampling.
cv::Mat read_tiff_samples(const TiffFile& file, int channel_count);

}  // namespace midad
