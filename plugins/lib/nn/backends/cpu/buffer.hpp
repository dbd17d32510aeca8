// Aligned memory for activations and packed weights.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace midad::neural {

class Buffer {
 public:
  /// Returns at least `count` floats. The capacity never shrinks, and the contents are lost when it grows.
  float* resize(std::ptrdiff_t count) {
    if (data_ && count <= capacity_) return data();
    data_.reset();
    capacity_ = count + count / 8;
    data_.reset(static_cast<float*>(operator new(static_cast<size_t>(capacity_) * sizeof(float), alignment)));
    return data();
  }
  float* data() const { return data_.get(); }

 private:
  static constexpr std::align_val_t alignment{64};
  struct Deleter {
    void operator()(float* data) const { operator delete(data, alignment); }
  };
  std::unique_ptr<float, Deleter> data_;
  std::ptrdiff_t capacity_ = 0;
};

}  // namespace midad::neural
