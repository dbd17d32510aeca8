// Pen trajectories: polylines sampled at a constant speed, in heights of a tall letter.
#pragma once

#include "synth/fonts.hpp"

namespace midad::synth {

struct ControlPoint {
  cv::Point2f position;
  bool is_corner = false;
};
using ControlStroke = std::vector<ControlPoint>;
using Trajectory = std::vector<cv::Point2f>;

/// The distance between two samples of a trajectory.
inline constexpr float sample_spacing = 0.035F;

/// Parses the notation of stroke_shapes.hpp.
std::vector<ControlStroke> parse_strokes(std::string_view notation);

/// The Catmull-Rom spline through the control points. A corner gets extra samples, since the pen slows down there.
Trajectory sample_spline(const ControlStroke& stroke);

/// Simulates fast writing: a Gaussian filter of `sigma` samples rounds corners and shrinks loops, and a phase lag of
/// x against y turns cusps into loops and back. The end points stay in place.
Trajectory smooth_trajectory(const Trajectory& trajectory, double sigma, double phase_lag);

/// Appends a thin outline of the trajectory, or a dot if it has one point.
void append_outline(const Trajectory& trajectory, std::vector<Contour>& contours);

}  // namespace midad::synth
