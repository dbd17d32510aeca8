// Dense arrays: images, features and paths.
#pragma once

#include <midad/geometry.hpp>
#include <midad/value.hpp>

namespace midad {

/// A dense array. Copies share their elements, so write only to one that you have just created.
template <class T, unsigned Rank>
class Tensor {
 public:
  explicit Tensor(Value value) : value_(std::move(value)) {
    data_ = const_cast<T*>(value_.elements<T>().data());
    if (value_.raw()->rank != Rank) throw Error("a tensor has the wrong number of dimensions");
  }
  operator Value() const { return value_; }

  size_t size() const { return value_.size(); }
  const T* data() const { return data_; }
  T* data() { return data_; }
  const T* begin() const { return data_; }
  T* begin() { return data_; }
  const T* end() const { return data_ + size(); }
  T* end() { return data_ + size(); }
  const T& operator[](size_t index) const { return data_[index]; }
  T& operator[](size_t index) { return data_[index]; }

 protected:
  Tensor(const std::vector<int64_t>& shape, T fill) : Tensor(Value::tensor<T>(shape)) {
    std::fill(begin(), end(), fill);
  }
  const midad_value& raw() const { return *value_.raw(); }

 private:
  Value value_;
  T* data_ = nullptr;
};

/// Rows of `width` elements, with the transform from its own coordinates to the scan's.
template <class T>
class Grid : public Tensor<T, 2> {
 public:
  explicit Grid(Value value) : Tensor<T, 2>(std::move(value)) {}
  Grid(int width, int height, T fill = 0) : Tensor<T, 2>({height, width}, fill) {}

  int width() const { return static_cast<int>(this->raw().shape[1]); }
  int height() const { return static_cast<int>(this->raw().shape[0]); }
  const T* row(int y) const { return this->data() + y * this->raw().shape[1]; }
  T* row(int y) { return this->data() + y * this->raw().shape[1]; }
  const T& at(int x, int y) const { return row(y)[x]; }
  T& at(int x, int y) { return row(y)[x]; }

  Affine to_page() const {
    Affine transform;
    std::copy_n(this->raw().to_page, 6, transform.m.begin());
    return transform;
  }
  void set_to_page(const Affine& transform) {
    std::copy_n(transform.m.begin(), 6, const_cast<midad_value&>(this->raw()).to_page);
  }
};

/// Grey levels: 0 is black and 255 white.
struct Image : Grid<uint8_t> {
  static constexpr auto type = "image";
  using Grid::Grid;
};

/// Foreground is 1 and background 0.
struct Binary : Grid<uint8_t> {
  static constexpr auto type = "binary";
  using Grid::Grid;
};

/// A vector of fixed length that describes one item.
struct Features : Tensor<float, 1> {
  static constexpr auto type = "features";
  explicit Features(Value value) : Tensor(std::move(value)) {}
  explicit Features(std::integral auto count) : Tensor({static_cast<int64_t>(count)}, 0) {}
};

/// One row of features for each position along a word, from left to right.
struct Frames : Grid<float> {
  static constexpr auto type = "frames";
  using Grid::Grid;
};

/// A polyline or a polygon, in the scan's coordinates. As a value it is a row of x and y for each point, or nothing.
struct Path : std::vector<Point> {
  using std::vector<Point>::vector;
  explicit Path(const Value& value) {
    const auto coordinates = value ? value.elements<float>() : std::span<const float>();
    for (size_t i = 0; i + 1 < coordinates.size(); i += 2) push_back({coordinates[i], coordinates[i + 1]});
  }
  operator Value() const {
    if (empty()) return {};
    Grid<float> rows(2, static_cast<int>(size()));
    float* coordinate = rows.data();
    for (const Point& point : *this) {
      *coordinate++ = static_cast<float>(point.x);
      *coordinate++ = static_cast<float>(point.y);
    }
    return rows;
  }
};

}  // namespace midad
