#include "layout/registration.hpp"

#include <opencv2/imgproc.hpp>

namespace midad {
namespace {

constexpr std::array level_sides{192, 512, 1100};
constexpr int patch_radius = 16;
constexpr size_t min_corner_count = 8;

InkMap make_ink_map(const Image& page) {
  return {page, normalized_line_height * std::max(page.width(), page.height()) / level_sides.back()};
}

/// A rotation and scaling about `from`, which maps to `to`.
Affine make_similarity(double angle, double scale, Point from, Point to) {
  const double cosine = scale * std::cos(angle), sine = scale * std::sin(angle);
  return Affine{{cosine, -sine, to.x, sine, cosine, to.y}}.after({{1, 0, -from.x, 0, 1, -from.y}});
}

struct Match {
  Point from, to;
};

Affine fit_affine(const std::vector<Match>& matches) {
  cv::Mat1d from(0, 3), to(0, 2), solution;
  for (const Match& match : matches) {
    from.push_back(cv::Mat1d(cv::Matx13d(match.from.x, match.from.y, 1)));
    to.push_back(cv::Mat1d(cv::Matx12d(match.to.x, match.to.y)));
  }
  cv::solve(from, to, solution, cv::DECOMP_SVD);
  return {{solution(0, 0), solution(1, 0), solution(2, 0), solution(0, 1), solution(1, 1), solution(2, 1)}};
}

}  // namespace

cv::Mat warp_affine(const cv::Mat& source, const Affine& to_source, cv::Size size, double border_value) {
  // OpenCV's origin is the centre of the first pixel.
  const Affine map = Affine{{1, 0, -0.5, 0, 1, -0.5}}.after(to_source).after({{1, 0, 0.5, 0, 1, 0.5}});
  cv::Mat result;
  cv::warpAffine(source, result, cv::Matx23d(map.m.data()), size, cv::INTER_LINEAR | cv::WARP_INVERSE_MAP,
                 cv::BORDER_CONSTANT, border_value);
  return result;
}

Registration::Level::Level(const InkMap& map, int max_side_length) {
  const double factor = 1.0 * max_side_length / std::max(map.levels.cols, map.levels.rows);
  cv::Mat1b resized;
  cv::resize(map.levels, resized, {cvCeil(map.levels.cols * factor), cvCeil(map.levels.rows * factor)}, 0, 0,
             cv::INTER_AREA);
  resized.convertTo(ink, CV_32F, 1 / InkMap::ink_range, -InkMap::paper_level / InkMap::ink_range);
  cv::GaussianBlur(cv::max(ink, 0), ink, {}, 1);
  to_blank =
      map.to_page.after({{1.0 * map.levels.cols / resized.cols, 0, 0, 0, 1.0 * map.levels.rows / resized.rows, 0}});
}

cv::Mat1f Registration::Level::warp_scan(const Level& scan, const Affine& blank_to_scan) const {
  return warp_affine(scan.ink, scan.to_blank.inverse().after(blank_to_scan).after(to_blank), ink.size(), 0);
}

double Registration::Level::refine(const Level& scan, int search_radius, Affine& blank_to_scan) const {
  const int border = patch_radius + search_radius;
  cv::Mat1f aligned, reference, scores;
  cv::copyMakeBorder(warp_scan(scan, blank_to_scan), aligned, border, border, border, border, cv::BORDER_CONSTANT);
  cv::copyMakeBorder(ink, reference, patch_radius, patch_radius, patch_radius, patch_radius, cv::BORDER_CONSTANT);
  std::vector<Match> matches;
  for (const cv::Point& corner : corners) {
    cv::matchTemplate(aligned({corner, cv::Size(2 * border + 1, 2 * border + 1)}),
                      reference({corner, cv::Size(2 * patch_radius + 1, 2 * patch_radius + 1)}), scores,
                      cv::TM_CCOEFF_NORMED);
    double score = 0;
    cv::Point best;
    cv::minMaxLoc(scores, nullptr, &score, nullptr, &best);
    if (score > 0.7)
      matches.push_back({{1.0 * corner.x, 1.0 * corner.y},
                         {1.0 * corner.x + best.x - search_radius, 1.0 * corner.y + best.y - search_radius}});
  }
  // Removes the worst outlier until all residuals are small.
  while (matches.size() >= min_corner_count / 2) {
    const Affine correction = fit_affine(matches);
    const auto compute_residual = [&](const Match& match) {
      return std::hypot(correction(match.from).x - match.to.x, correction(match.from).y - match.to.y);
    };
    const auto worst = std::ranges::max_element(matches, {}, compute_residual);
    if (compute_residual(*worst) < 2.5) {
      blank_to_scan = blank_to_scan.after(to_blank).after(correction).after(to_blank.inverse());
      return static_cast<double>(matches.size()) / static_cast<double>(corners.size());
    }
    matches.erase(worst);
  }
  return 0;
}

Registration::Registration(const Image& blank) : size_(blank.width(), blank.height()) {
  const InkMap map = make_ink_map(blank);
  for (const int side : level_sides) {
    Level& level = levels_.emplace_back(map, side);
    if (side == level_sides.front()) continue;
    cv::goodFeaturesToTrack(level.ink, level.corners, 80, 0.05, side / 40.0, cv::noArray(), 5);
    if (level.corners.size() < min_corner_count)
      throw Error("the blank form has too few corners to register scans with");
  }
}

Affine Registration::search_coarse(const Level& scan, const Affine& initial_transform) const {
  const Level& coarse = levels_.front();
  const Point center{size_.width / 2, size_.height / 2};
  Affine best = initial_transform;
  double best_response = -1;
  for (int degrees = -6; degrees <= 6; degrees += 2) {
    for (const double scale : {0.92, 0.96, 1.0, 1.04, 1.08}) {
      const Affine trial =
          initial_transform.after(make_similarity(degrees * std::numbers::pi / 180, scale, center, center));
      const cv::Mat1f warped = coarse.warp_scan(scan, trial);
      const int search_radius = level_sides.front() / 10;
      cv::Mat1f padded, scores;
      cv::copyMakeBorder(warped, padded, search_radius, search_radius, search_radius, search_radius,
                         cv::BORDER_CONSTANT);
      cv::matchTemplate(padded, coarse.ink, scores, cv::TM_CCORR);
      double response = 0;
      cv::Point shift;
      cv::minMaxLoc(scores, nullptr, &response, nullptr, &shift);
      response /= cv::norm(warped) + 1e-9;
      if (response <= best_response) continue;
      best_response = response;
      best = trial.after({{1, 0, (shift.x - search_radius) * coarse.to_blank.m[0], 0, 1,
                           (shift.y - search_radius) * coarse.to_blank.m[4]}});
    }
  }
  return best;
}

std::optional<Affine> Registration::estimate_transform(const Image& scan) const {
  constexpr double min_inlier_fraction = 0.7;
  InkMap map = make_ink_map(scan);
  map.to_page = scan.to_page().inverse().after(map.to_page);
  const Level coarse(map, level_sides[0]), medium(map, level_sides[1]), fine(map, level_sides[2]);
  const double scale = std::sqrt(static_cast<double>(scan.size()) / size_.area());
  const bool is_sideways = (scan.width() > scan.height()) != (size_.width > size_.height);
  for (const int quarter_turns : {0, 2}) {
    const Affine initial_transform =
        make_similarity((quarter_turns + is_sideways) * std::numbers::pi / 2, scale,
                        {size_.width / 2, size_.height / 2}, {scan.width() / 2.0, scan.height() / 2.0});
    Affine blank_to_scan = search_coarse(coarse, initial_transform);
    if (levels_[1].refine(medium, 12, blank_to_scan) > 0 &&
        levels_[2].refine(fine, 5, blank_to_scan) >= min_inlier_fraction)
      return blank_to_scan;
  }
  return std::nullopt;
}

}  // namespace midad
