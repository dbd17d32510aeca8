// The table and the CSV of `midad compare`.
#include <boost/algorithm/string/replace.hpp>
#include <format>

#include "host/spelling.hpp"
#include "session/comparison.hpp"
#include "storage/json_text.hpp"

namespace midad {
namespace {

using Row = std::vector<std::string>;

/// A header and a row for each summary, with a column for each key of the grid.
std::vector<Row> make_setting_columns(std::span<const Value> summaries) {
  std::vector<Row> rows(1);
  const Value& keys = summaries.front()["settings"];
  for (size_t i = 0; i < keys.size(); ++i) rows[0].emplace_back(keys.name(i));
  for (const Value& summary : summaries) rows.push_back(summary["settings"].as<Row>());
  return rows;
}

std::string quote_csv_cell(std::string text) {
  // A spreadsheet would evaluate it as a formula.
  if (text.find_first_of("=+-@\t\r") == 0 && catching([&] { return parse_json(text); }).kind() != MIDAD_NUMBER)
    text.insert(0, "'");
  return text.find_first_of(",\"\r\n") == std::string::npos ? text
                                                            : '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

}  // namespace

std::string format_comparison_table(std::span<const Value> summaries) {
  std::vector<Row> rows = make_setting_columns(summaries);
  const size_t setting_count = rows[0].size();
  const std::string metric(summaries.front()["metric"].text());
  rows[0].append_range(Row{metric == "cer" ? "CER" : "right", "95% interval", "p", "train s", "read ms", "model KB"});
  for (size_t i = 0; i < summaries.size(); ++i) {
    const Value& summary = summaries[i];
    const auto interval = summary[metric + "_interval"].as<std::vector<double>>();
    rows[i + 1].append_range(Row{std::format("{:.2f}%", summary[metric].number()),
                                 interval.empty() ? "-" : std::format("{:.2f} to {:.2f}", interval[0], interval[1]),
                                 summary["best"].flag() ? "best" : std::format("{:.4f}", summary["p_value"].number()),
                                 std::format("{:.2f}", summary["train_seconds"].number()),
                                 std::format("{:.3f}", summary["read_ms"].number()),
                                 std::format("{:.0f}", summary["model_bytes"].number() / 1024)});
  }
  std::vector<size_t> widths(rows[0].size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      row[column] = column < setting_count ? std::format("{:<{}}", row[column], widths[column])
                                           : std::format("{:>{}}", row[column], widths[column]);
    text += join_strings(row, "  ") + "\n";
  }
  return text;
}

std::string format_comparison_csv(std::span<const Value> summaries) {
  std::vector<Row> rows = make_setting_columns(summaries);
  for (Row& row : rows) std::ranges::transform(row, row.begin(), quote_csv_cell);
  const auto add_column = [&](const std::string& title, const auto& get_value) {
    rows[0].push_back(title);
    for (size_t i = 0; i < summaries.size(); ++i) {
      const Value value = get_value(summaries[i]);
      rows[i + 1].push_back(value ? format_json(value) : "");
    }
  };
  for (const std::string key :
       {"items", "right", "cer", "wer", "rejected", "best", "p_value", "train_seconds", "read_ms", "model_bytes"}) {
    add_column(key, [&](const Value& summary) { return summary[key]; });
    if (!summaries.front()[key + "_interval"]) continue;
    add_column(key + "_low", [&](const Value& summary) { return summary[key + "_interval"].items()[0]; });
    add_column(key + "_high", [&](const Value& summary) { return summary[key + "_interval"].items()[1]; });
  }
  std::string text;
  for (const Row& row : rows) text += join_strings(row, ",") + "\n";
  return text;
}

}  // namespace midad
