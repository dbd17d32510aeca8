// The HTML page of --report: one file without scripts or external resources.
#include <format>
#include <map>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "report/html.hpp"

namespace midad::report {
namespace {

constexpr auto stylesheet = R"(
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2024; background: #fff; margin: 1.5rem auto; max-width: 78rem; padding: 0 1rem }
h1 { font-size: 1.5rem } h2 { font-size: 1.15rem; margin-top: 1.8rem } h3 { font-size: .95rem; margin-bottom: .4rem }
h1, h3, td { overflow-wrap: anywhere }
main { display: flex; gap: 2rem; align-items: flex-start } main > div { flex: 1; min-width: 0 } aside { max-width: 40% } .graph { max-width: 100% }
table { border-collapse: collapse } th, td { border-bottom: 1px solid #dde1e6; padding: .3rem .7rem; text-align: left }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
small, figcaption { display: block; color: #59626c; font-size: .8rem } b { color: #b3261e }
.text { font-size: 1.25rem } .row { display: flex; flex-wrap: wrap; gap: .7rem }
figure { margin: 0; padding: .5rem; border: 1px solid #dde1e6; border-radius: 6px; max-width: 100%; box-sizing: border-box; width: fit-content }
img { display: block; max-width: 100%; image-rendering: pixelated; outline: 1px solid #eef0f3 }
.page { display: grid; grid-template-columns: 3fr 2fr; gap: 1rem; align-items: start } .page small { display: inline } .page text { fill: #b3261e }
.page polygon { fill: #1f5fa8; fill-opacity: .12 } .page g:hover polygon { fill-opacity: .35 } .page polyline { stroke: #1f5fa8; vector-effect: non-scaling-stroke; stroke-width: 1 }
.page .region { fill: none; stroke: #2b8049; vector-effect: non-scaling-stroke } .page > div { overflow-x: auto } .page ol { margin: 0 }
.page h4 { margin: .6rem 0 .1rem; color: #2b8049; font-size: .8rem } .page td { border: 1px solid #dde1e6; overflow-wrap: normal }
.bars { width: 200px; height: 64px } .bars path { stroke: #1f5fa8; stroke-width: .8 }
svg { font-size: 12px; text-anchor: middle; display: block } .grid { stroke: #e3e6ea } polyline { fill: none; stroke-width: 2; stroke-linecap: round }
.graph path { stroke: #7b848e; fill: none } .graph rect { fill: #fff; stroke: #7b848e } .graph .trainable { fill: #dfebf8 } .use { fill: #59626c; font-size: 10px }
)";

std::string render_examples(const Value& items) {
  std::string html = "<h2>The first inputs, stage by stage</h2>";
  for (const Value& item : items.items()) {
    html += std::format(R"(<h3>{}</h3><div class="row">)", isolate_text(item["name"].text()));
    for (const Value& step : item["steps"].items()) {
      html += std::format("<figure><figcaption>{}</figcaption>{}</figure>", escape_html(step["id"].text()),
                          render_value(step["type"].text(), step["value"]));
    }
    html += "</div>";
  }
  return html;
}

std::string render_pages(const Value& items) {
  std::string html = items.size() > 0 ? "<h2>The first pages</h2>" : "";
  for (const Value& page : items.items())
    html += std::format("<h3>{}</h3>{}", isolate_text(page["name"].text()),
                        render_page(Page(page["row"]), Document(page["document"])));
  return html;
}

std::string render_training(const Value& run) {
  std::map<std::pair<std::string, std::string>, Series> curves;
  for (const Value& point : run["curves"].items()) {
    const auto stage = point["stage"].as<std::string>();
    for (size_t i = 0; i < point.size() && point["epoch"]; ++i) {
      if (point.name(i) == "epoch" || point.items()[i].kind() != MIDAD_NUMBER ||
          !std::isfinite(point.items()[i].number()))
        continue;
      Series& series = curves[{stage, std::string(point.name(i))}];
      series.points.emplace_back(point["epoch"].number(), point.items()[i].number());
      series.name = std::format("{}, ending at {:.4g}", stage, series.points.back().second);
    }
  }
  std::string html =
      std::format(R"(<h2>Learning curves</h2><p>Trained on {} samples, and validated on {}.{}</p><div class="row">)",
                  run["samples"].number(), run["validation_samples"].number(),
                  curves.empty() ? " No stage learns by steps, so there is no curve." : "");
  for (const auto& [key, series] : curves) html += render_line_chart({series}, "epoch", key.second);
  return html + "</div>";
}

std::string render_score_table(const Value& evaluations) {
  const std::vector<std::pair<const char*, const char*>> columns{
      {"right", "Right"},  {"rejected", "Rejected"}, {"wrong", "Wrong"}, {"top1", "Top-1"},     {"top5", "Top-5"},
      {"top10", "Top-10"}, {"cer", "CER"},           {"wer", "WER"},     {"line_f1", "Line F1"}};
  std::string html = R"(<h2>Scores, in per cent</h2><table><tr><th>Pipeline<th class="number">Items)";
  for (const auto& [key, title] : columns) html += std::format(R"(<th class="number">{})", title);
  for (const Value& evaluation : evaluations.items()) {
    const Value& summary = evaluation["summary"];
    html += std::format(R"(<tr><td>{}<td class="number">{})", isolate_text(summary["pipeline"].text()),
                        summary["items"].number());
    for (const auto& [key, title] : columns)
      html += R"(<td class="number">)" + (summary[key] ? std::format("{:.2f}", summary[key].number()) : "&ndash;");
  }
  return html + "</table>";
}

std::string render_errors(const Value& evaluation) {
  const std::string name = isolate_text(evaluation["summary"]["pipeline"].text());
  if (evaluation["worst"].size() == 0) return std::format("<h2>{} made no mistake</h2>", name);
  std::string html =
      std::format(R"(<h2>Confusions of {}</h2><table><tr><th>Truth<th>Read as<th class="number">Times)", name);
  for (const Value& confusion : evaluation["confusions"].items()) {
    html += std::format(R"(<tr><td>{}<td>{}<td class="number">{})", isolate_text(confusion["truth"].text()),
                        isolate_text(confusion["read"].text()), confusion["count"].number());
  }
  html += std::format("</table><h2>Worst cases of {}</h2><table><tr><th>Image<th>Truth<th>Read as", name);
  for (const Value& item : evaluation["worst"].items()) {
    html += std::format(R"(<tr><td>{}<small>{}</small><td><span class="text">{}</span><td>{})",
                        render_value(Image::type, item["image"]), isolate_text(item["name"].text()),
                        isolate_text(item["truth"].text()), render_value(Reading::type, item["reading"]));
  }
  return html + "</table>";
}

std::string render_evaluations(const Value& items) {
  std::vector<Series> curves;
  std::string details;
  for (const Value& evaluation : items.items()) {
    Series& curve = curves.emplace_back(Series{evaluation["summary"]["pipeline"].as<std::string>(), {}});
    for (const Value& point : evaluation["rejection"].items())
      curve.points.emplace_back(point["rejected"].number(), point["wrong"].number());
    details += render_errors(evaluation);
  }
  return render_score_table(items) + "<h2>Error against rejection</h2>" +
         render_line_chart(curves, "rejected, least confident first (%)", "wrong (%)") + details;
}

struct ReportWriter {
  static constexpr auto name = "report";
  static constexpr auto summary = "Renders the HTML page of --report.";
  static constexpr uint32_t flags = MIDAD_REPORTER;
  static constexpr auto suffix = ".html", media_type = "text/html; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  std::string operator()(const Value& data) const {
    const std::string content = data["examples"]     ? render_pages(data["pages"]) + render_examples(data["examples"])
                                : data["training"]   ? render_training(data["training"])
                                : data["comparison"] ? render_comparison(data["comparison"])
                                                     : render_evaluations(data["evaluations"]);
    return std::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Midad: {0}</title><style>{1}</style></head>
<body><h1>Midad: <bdi>{0}</bdi></h1><main><aside><h2>Pipeline</h2>{2}</aside><div>{3}</div></main></body></html>
)",
                       escape_html(data["pipeline"].text()), stylesheet, render_graph(data["graph"]), content);
  }
};

}  // namespace

MIDAD_PLUGIN(ReportWriter)

}  // namespace midad::report
