// The tables format: each table as CSV.
#include <format>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "lib/page_export/resolved_page.hpp"
#include "lib/text/table.hpp"

namespace midad {
namespace {

/// A signed number is no formula, and a formula guard would turn it into text.
std::string format_table_cell(const std::string& text) {
  const bool is_number = !text.empty() && std::string_view("+-").contains(text[0]) &&
                         text.find_first_not_of("0123456789.,%", 1) == std::string::npos;
  return !is_number ? format_csv_cell(text) : text.contains(',') ? '"' + text + '"' : text;
}

std::string format_table(const Table& table) {
  std::string csv;
  for (const auto& row : get_cell_texts(table)) {
    for (const std::string& text : row) csv += format_table_cell(text) + ",";
    csv.back() = '\n';
  }
  return csv;
}

class TableWriter {
 public:
  static constexpr auto name = "tables";
  static constexpr auto summary = "Each table as CSV: NAME.table-1.csv, NAME.table-2.csv and so on.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".table-1.csv", media_type = "text/csv; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  void begin(const WriterOptions&) { table_count_ = 0; }

  /// A target that is not named like the first table gets all tables, each followed by an empty line.
  WriterResult operator()(const Page& page, const Document& document) const {
    const bool has_file_per_table = document.target.ends_with(suffix);
    std::string content;
    Record siblings;
    const size_t previous_count = table_count_;
    if (!page.has(&Page::error) && !page.is_skipped) {
      for (const ResolvedRegion& region : ResolvedPage(page, document).regions) {
        if (region.table.empty()) continue;
        if (++table_count_ > 1 && has_file_per_table) {
          siblings.set(std::format(".table-{}.csv", table_count_), format_table(region.table));
        } else {
          content += format_table(region.table) + (has_file_per_table ? "" : "\n");
        }
      }
    }
    WriterResult result;
    result.content = content;
    result.sibling_files = siblings;
    result.is_omitted = has_file_per_table && table_count_ == previous_count;
    return result;
  }

 private:
  mutable size_t table_count_ = 0;  ///< In the current file. The host calls a writer for one page at a time.
};

}  // namespace

MIDAD_PLUGIN(TableWriter)

}  // namespace midad
