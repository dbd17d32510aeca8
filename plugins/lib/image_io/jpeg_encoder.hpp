#pragma once

#include <opencv2/core.hpp>
#include <string>

namespace midad {

/// `pixels` are grey, or blue, green and red. `quality` is from 1 to 100.
std::string encode_jpeg(const cv::Mat& pixels, int quality);

}  // namespace midad
