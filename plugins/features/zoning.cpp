#include <midad/plugin.hpp>

#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

struct Zoning {
  static constexpr auto name = "zoning";
  static constexpr auto summary = "The fraction of the foreground pixels in each cell of a grid, in row-major order.";
  int columns = 10, rows = 5;

  void declare(Params& p) {
    p.add("columns", columns, "Grid columns.").range(1, 256);
    p.add("rows", rows, "Grid rows.").range(1, 256);
  }

  Features operator()(const Binary& image) const {
    Features fractions(columns * rows);
    accumulate_coverage(extract_runs(image), make_uniform_edges(image.width(), columns),
                        make_uniform_edges(image.height(), rows), fractions.data(), static_cast<size_t>(columns));
    const float total = std::reduce(fractions.begin(), fractions.end());
    for (float& fraction : fractions) fraction = total > 0 ? fraction / total : 0;
    return fractions;
  }
};

}  // namespace

MIDAD_PLUGIN(Zoning)

}  // namespace midad
