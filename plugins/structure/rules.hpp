// Finds a page's ruling lines.
#pragma once

#include "structure/rectified_page.hpp"

namespace midad::structure {

/// A horizontal rule, or a vertical one with x and y exchanged.
struct Rule {
  Path points;                                    ///< Its centre line, sorted by x.
  std::vector<std::pair<double, double>> pieces;  ///< The ranges of x in which it is visible.
  double thickness = 0;

  double get_start() const { return pieces.front().first; }
  double get_end() const { return pieces.back().second; }
  double get_offset(double position) const { return interpolate_y(points, position); }
  /// Includes the breaks between its pieces.
  bool spans(double position) const { return position >= get_start() && position <= get_end(); }
  bool is_visible(double position, double tolerance) const {
    return std::ranges::any_of(pieces, [&](const auto& piece) {
      return position >= piece.first - tolerance && position <= piece.second + tolerance;
    });
  }
};

struct Rules {
  std::vector<Rule> horizontal, vertical;

  /// Whether the vertical `rule` is absent at `y` by design, because it stops at a horizontal rule, and not worn away.
  bool is_interrupted(const Rule& rule, double y, double line_height) const;
};

/// Erases the rules from `ink`, a mask with the size of `page.darkness`.
Rules extract_rules(const RectifiedPage& page, cv::Mat1b& ink);

}  // namespace midad::structure
