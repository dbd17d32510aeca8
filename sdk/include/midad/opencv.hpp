// Optional: views and conversions between Midad's images and OpenCV's, without copies.
#pragma once

#include <memory>
#include <midad/types.hpp>
#include <opencv2/core.hpp>

namespace midad {

namespace detail {
/// The host's thread budget applies to all work, so OpenCV must start no threads.
inline const bool opencv_is_serial = (cv::setNumThreads(0), true);
}  // namespace detail

/// Borrows the grid's elements: keep the grid alive, and write only to a grid that you have just created.
template <class T>
cv::Mat view(const Grid<T>& grid) {
  return {grid.height(), grid.width(), cv::DataType<T>::type, const_cast<T*>(grid.data())};
}

/// Creates an Image or Binary that shares a one-channel, 8-bit matrix.
template <class ImageType>
ImageType from_mat(const cv::Mat& pixels, const Affine& to_page = {}) {
  if (pixels.type() != CV_8UC1) throw Error("expected an 8-bit grey matrix");
  const bool is_shareable = pixels.isContinuous() && pixels.u != nullptr;
  auto owner = std::make_unique<cv::Mat>(is_shareable ? pixels : pixels.clone());
  auto description = detail::make_description(MIDAD_TENSOR);
  description.element = MIDAD_U8;
  description.rank = 2;
  description.shape[0] = pixels.rows;
  description.shape[1] = pixels.cols;
  description.data = owner->data;
  ImageType image(Value::create(description, [](void* mat) { delete static_cast<cv::Mat*>(mat); }, owner.get()));
  static_cast<void>(owner.release());
  image.set_to_page(to_page);
  return image;
}

}  // namespace midad
