// Points, boxes and transforms, in pixels.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace midad {

struct Point {
  double x = 0, y = 0;
};

/// Maps (x, y) to (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
struct Affine {
  std::array<double, 6> m{1, 0, 0, 0, 1, 0};

  Point operator()(Point p) const { return {m[0] * p.x + m[1] * p.y + m[2], m[3] * p.x + m[4] * p.y + m[5]}; }
  Affine inverse() const {
    const double d = m[0] * m[4] - m[1] * m[3];
    return {
        {m[4] / d, -m[1] / d, (m[1] * m[5] - m[2] * m[4]) / d, -m[3] / d, m[0] / d, (m[2] * m[3] - m[0] * m[5]) / d}};
  }
  /// Applies `first`, then this.
  Affine after(const Affine& first) const {
    const auto& f = first.m;
    return {{m[0] * f[0] + m[1] * f[3], m[0] * f[1] + m[1] * f[4], m[0] * f[2] + m[1] * f[5] + m[2],
             m[3] * f[0] + m[4] * f[3], m[3] * f[1] + m[4] * f[4], m[3] * f[2] + m[4] * f[5] + m[5]}};
  }
};

/// An axis-aligned rectangle that excludes `right` and `bottom`. The default is empty: the identity of `unite`.
struct Box {
  int left = INT32_MAX, top = INT32_MAX, right = INT32_MIN, bottom = INT32_MIN;

  int width() const { return right > left ? right - left : 0; }
  int height() const { return bottom > top ? bottom - top : 0; }
  /// Grows to contain `other`.
  void unite(const Box& other) {
    *this = {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
             std::max(bottom, other.bottom)};
  }
  bool operator==(const Box&) const = default;
};

}  // namespace midad
