// Estimates the affine transform between a blank form and a scan of it.
#pragma once

#include <optional>

#include "lib/geometry/scale.hpp"

namespace midad {

/// Pixels that map outside `source` get `border_value`.
cv::Mat warp_affine(const cv::Mat& source, const Affine& to_source, cv::Size size, double border_value);

class Registration {
 public:
  /// Throws if `blank` has too few corners for registration.
  explicit Registration(const Image& blank);

  /// Returns the transform from the blank's pixels to the scan's, or nothing if `scan` does not match the form.
  std::optional<Affine> estimate_transform(const Image& scan) const;

 private:
  /// One pyramid level of the ink, with the corners used for matching.
  struct Level {
    cv::Mat1f ink;
    Affine to_blank;
    std::vector<cv::Point> corners;

    Level(const InkMap& map, int max_side_length);
    cv::Mat1f warp_scan(const Level& scan, const Affine& blank_to_scan) const;
    /// Refines `blank_to_scan`, and returns the fraction of the corners that are inliers.
    double refine(const Level& scan, int search_radius, Affine& blank_to_scan) const;
  };
  Affine search_coarse(const Level& scan, const Affine& initial_transform) const;

  cv::Size2d size_;
  std::vector<Level> levels_;  ///< From coarse to fine.
};

}  // namespace midad
