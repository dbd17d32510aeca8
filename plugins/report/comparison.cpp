// The table and interval plot of `midad compare`.
#include <format>

#include "report/html.hpp"

namespace midad::report {

std::string render_comparison(const Value& evaluations) {
  const std::string metric(evaluations.items().front()["summary"]["metric"].text());
  std::vector<Value> summaries;
  for (const Value& evaluation : evaluations.items()) summaries.push_back(evaluation["summary"]);
  std::ranges::stable_sort(summaries, {},
                           [&](const Value& summary) { return summary[metric].number() * (metric == "cer" ? 1 : -1); });
  const auto get_interval = [&](const Value& summary) {
    const Value& interval = summary[metric + "_interval"];
    return interval ? interval.as<std::vector<double>>() : std::vector(2, summary[metric].number());
  };
  double low = std::numeric_limits<double>::max(), high = 0;
  for (const Value& summary : summaries) {
    low = std::min(low, std::floor(get_interval(summary)[0]));
    high = std::max({high, low + 1, std::ceil(get_interval(summary)[1])});
  }
  const auto to_x = [&](double rate) { return 5 + 230 * (rate - low) / (high - low); };

  std::string html = std::format(
      R"(<h2>Comparison, best first</h2><table><tr><th>Settings<th class="number">{} (%)<th>95% interval, from {} to {})"
      R"(<th class="number">p against the best<th class="number">Train s<th class="number">Read ms<th class="number">KB)",
      metric == "cer" ? "CER" : "Right", low, high);
  for (const Value& summary : summaries) {
    const std::vector<double> interval = get_interval(summary);
    const double rate = summary[metric].number();
    html += std::format(
        R"(<tr><td>{}<td class="number">{:.2f}<td><svg width="240" height="16"><title>{:.2f} to {:.2f}</title>)"
        R"(<path class="grid" d="M5 8H235"/><path stroke="#1f5fa8" stroke-width="2" d="M{:.1f} 8H{:.1f}"/>)"
        R"(<circle cx="{:.1f}" cy="8" r="4" fill="#1f5fa8"/></svg><td class="number">{}<td class="number">{:.2f})"
        R"(<td class="number">{:.3f}<td class="number">{:.0f})",
        isolate_text(summary["pipeline"].text()), rate, interval[0], interval[1], to_x(interval[0]), to_x(interval[1]),
        to_x(rate), summary["p_value"] ? std::format("{:.4f}", summary["p_value"].number()) : "best",
        summary["train_seconds"].number(), summary["read_ms"].number(), summary["model_bytes"].number() / 1024);
  }
  constexpr size_t max_curve_count = 5;
  std::vector<Series> curves;
  for (const Value& summary : std::span(summaries).first(std::min(summaries.size(), max_curve_count))) {
    const auto evaluation =
        std::ranges::find(evaluations.items(), summary.raw(), [](const Value& item) { return item["summary"].raw(); });
    Series& curve = curves.emplace_back(Series{summary["pipeline"].as<std::string>(), {}});
    for (const Value& point : (*evaluation)["rejection"].items())
      curve.points.emplace_back(point["rejected"].number(), point["wrong"].number());
  }
  return html + "</table><h2>Error against rejection, for the best</h2>" +
         render_line_chart(curves, "rejected, least confident first (%)", "wrong (%)");
}

}  // namespace midad::report
