// Charts and the pipeline's graph, as SVG.
#include <format>
#include <map>

#include "report/html.hpp"

namespace midad::report {
namespace {

constexpr std::array colours{"#1f5fa8", "#c2501e", "#2b8049", "#7a4aa5", "#8a6d12", "#b03a6c"};

/// From 0 to a round number, in about five steps.
struct Axis {
  double step = 1;
  int step_count = 1;

  explicit Axis(double max_value) {
    if (!(max_value > 0)) return;
    const double decade = std::pow(10, std::floor(std::log10(max_value / 5)));
    for (const double factor : {10, 5, 2, 1}) {
      if (max_value / (factor * decade) <= 6) step = factor * decade;
    }
    step_count = static_cast<int>(std::ceil(max_value / step - 1e-9));
  }
  double get_fraction(double value) const { return value / (step * step_count); }
};

}  // namespace

std::string render_line_chart(const std::vector<Series>& series, std::string_view x_title, std::string_view y_title) {
  constexpr double left = 64, top = 12, width = 380, height = 220;
  double max_x = 0, max_y = 0;
  for (const Series& line : series) {
    for (const auto& [x, y] : line.points) {
      max_x = std::max(max_x, x);
      max_y = std::max(max_y, y);
    }
  }
  const Axis x_axis(max_x), y_axis(max_y);
  const auto to_svg_x = [&](double x) { return left + width * x_axis.get_fraction(x); };
  const auto to_svg_y = [&](double y) { return top + height * (1 - y_axis.get_fraction(y)); };

  std::string svg = R"(<figure><svg class="chart" width="460" height="276">)", legend;
  for (int i = 0; i <= y_axis.step_count; ++i) {
    svg += std::format(
        R"(<path class="grid" d="M{0} {1:.1f}h{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:.4g}</text>)",
        left, to_svg_y(i * y_axis.step), width, left - 6, i * y_axis.step);
  }
  for (int i = 0; i <= x_axis.step_count; ++i)
    svg += std::format(R"(<text x="{:.1f}" y="{}">{:.4g}</text>)", to_svg_x(i * x_axis.step), top + height + 17,
                       i * x_axis.step);
  svg += std::format(R"svg(<text x="{}" y="270">{}</text><text transform="translate(12 {}) rotate(-90)">{}</text>)svg",
                     left + width / 2, escape_html(x_title), top + height / 2, escape_html(y_title));
  for (size_t i = 0; i < series.size(); ++i) {
    std::string points;
    for (const auto& [x, y] : series[i].points) points += std::format("{:.1f},{:.1f} ", to_svg_x(x), to_svg_y(y));
    if (series[i].points.size() == 1) points += points;
    svg += std::format(R"(<polyline stroke="{}" points="{}"/>)", colours[i % colours.size()], points);
    legend += std::format(R"(<small style="color:{}">&#9632; {}</small>)", colours[i % colours.size()],
                          isolate_text(series[i].name));
  }
  return svg + "</svg>" + legend + "</figure>";
}

std::string render_graph(const Value& nodes) {
  constexpr int box_width = 190, box_height = 34, column_step = 210, row_step = 50;
  struct GridPosition {
    int column = 0, row = 0;
    int get_x() const { return 1 + column * column_step + box_width / 2; }
    int get_y() const { return 1 + row * row_step; }
  };
  std::vector<GridPosition> positions{{}};
  std::map<int, int> next_column_by_row{{0, 1}};
  const auto render_node = [&](GridPosition position, std::string_view id, std::string_view stage_name,
                               const char* css_class) {
    return std::format(
        R"(<rect class="{}" x="{}" y="{}" width="{}" height="{}" rx="6"/><text x="{}" y="{}">{}</text><text class="use" x="{}" y="{}">{}</text>)",
        css_class, position.get_x() - box_width / 2, position.get_y(), box_width, box_height, position.get_x(),
        position.get_y() + (stage_name.empty() ? 21 : 15), escape_html(id), position.get_x(), position.get_y() + 28,
        escape_html(stage_name));
  };
  std::string edges, boxes = render_node({}, "scan", "", "");
  int column_count = 1;
  for (const Value& node : nodes.items()) {
    const auto inputs = node["in"].as<std::vector<size_t>>();
    GridPosition position{positions.at(inputs.at(0)).column, 0};
    for (const size_t input : inputs) position.row = std::max(position.row, positions.at(input).row + 1);
    // Augmenters are omitted: they would multiply the height of the graph.
    if (node["augments"].flag()) {
      positions.push_back(positions.at(inputs[0]));
      continue;
    }
    position.column = std::max(position.column, next_column_by_row[position.row]);
    next_column_by_row[position.row] = position.column + 1;
    column_count = std::max(column_count, position.column + 1);
    for (const size_t input : inputs) {
      const GridPosition source = positions[input];
      edges += std::format(R"(<path d="M{} {}V{}L{} {}"/>)", source.get_x(), source.get_y() + box_height,
                           position.get_y() - row_step + box_height, position.get_x(), position.get_y());
    }
    const std::string_view id = node["id"].text(), stage_name = node["use"].text();
    boxes += render_node(position, id, id.ends_with(stage_name) ? "" : stage_name,
                         node["trainable"].flag() ? "trainable" : "");
    positions.push_back(position);
  }
  return std::format(
      R"(<svg class="graph" width="{0}" viewBox="0 0 {0} {1}">{2}{3}</svg><small>Shaded stages are trained.</small>)",
      column_count * column_step, (next_column_by_row.rbegin()->first + 1) * row_step - 12, edges, boxes);
}

}  // namespace midad::report
