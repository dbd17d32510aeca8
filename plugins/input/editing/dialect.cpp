#include "input/editing/dialect.hpp"

#include "lib/page_export/resolved_page.hpp"

namespace midad {

Box compute_path_bounds(const Path& path) {
  constexpr double max_coordinate = 1e9;
  const auto round = [&](double value) {
    return static_cast<int>(std::lround(std::clamp(value, 0.0, max_coordinate)));
  };
  Box box;
  for (const auto& [x, y] : path) box.unite({round(x), round(y), round(x), round(y)});
  return box;
}

std::string format_path(Path path, char separator) {
  for (Point& point : path) point = {std::max(point.x, 0.0), std::max(point.y, 0.0)};
  return format_points(path, separator);
}

}  // namespace midad
