#include "decode/lexicon_file.hpp"

#include <format>
#include <midad/services.hpp>
#include <midad/unicode.hpp>
#include <ranges>

#include "lib/files/files.hpp"
#include "lib/text/table.hpp"

namespace midad {
namespace {

constexpr size_t sample_row_count = 50, max_entry_size = 4000;
constexpr std::array header_names{"entry", "entries", "word", "words", "text", "name", "label", "lexicon"};

bool is_header_name(const std::string& field) { return std::ranges::count(header_names, to_lower_case(field)) > 0; }
bool has_letter(const std::string& field) { return std::ranges::any_of(code_points(field), is_letter); }

/// Returns nullopt for a single column. A comma may be part of an entry, so it separates only in a .csv file.
std::optional<char> detect_separator(const File& file) {
  std::optional<char> best_separator;
  std::optional<size_t> best_valid_count;
  for (const char separator : {'\t', ';', ','}) {
    if (separator == ',' && get_extension(file.name) != ".csv") continue;
    size_t row_count = 0, separated_count = 0, valid_count = 0;
    for (TableReader table({file.name, file.content()}, separator); row_count < sample_row_count && table.next();
         ++row_count) {
      separated_count += table.has_separator();
      valid_count += table.has_separator() && !table.has_literal_quote();
    }
    if (2 * separated_count <= row_count || valid_count <= best_valid_count) continue;
    best_separator = separator;
    best_valid_count = valid_count;
  }
  return best_separator;
}

bool has_table_extension(const File& file) {
  return get_extension(file.name) == ".csv" || get_extension(file.name) == ".tsv";
}

struct Column {
  size_t index = 0, first_row = 0;
};

Column find_column(const File& file, const std::vector<Row>& rows) {
  const size_t column_count = std::ranges::max(rows, {}, &Row::size).size();
  if (column_count <= 1 && !has_table_extension(file)) return {};
  // A title above the table fills fewer columns.
  const auto first_row = static_cast<size_t>(
      std::ranges::find_if(rows, [&](const Row& row) { return row.size() >= std::min<size_t>(column_count, 2); }) -
      rows.begin());
  if (const auto header_name = std::ranges::find_if(rows[first_row], is_header_name);
      header_name != rows[first_row].end())
    return {static_cast<size_t>(header_name - rows[first_row].begin()), first_row + 1};
  std::vector<size_t> text_columns;
  bool has_header = false;
  for (size_t column = 0; column < column_count; ++column) {
    const auto has_text = [&](const Row& row) { return column < row.size() && has_letter(row[column]); };
    if (2 * std::ranges::count_if(std::span(rows).subspan(first_row), has_text) >
        std::ssize(rows) - static_cast<ptrdiff_t>(first_row)) {
      text_columns.push_back(column);
    } else {
      has_header |= column_count > 1 && has_text(rows[first_row]);  // A header above a numeric column.
    }
  }
  if (column_count > 1 && text_columns.size() != 1)
    throw Error(file.name +
                " has several columns that could contain the entries; add a header row that names one \"entry\"");
  return {text_columns.empty() ? 0 : text_columns[0], first_row + has_header};
}

}  // namespace

std::vector<std::u32string> read_lexicon(const File& file) {
  const std::optional<char> separator = detect_separator(file);
  // In a plain word list each line is an entry, and quotes are literal.
  const bool is_word_list = !separator && !has_table_extension(file);
  TableReader table({file.name, file.content()}, separator.value_or('\t'),
                    [&](std::string_view) { return is_word_list; });
  const auto read_row = [&] {
    std::optional<Row> row = table.next();
    if (row && std::ranges::max(*row | std::views::transform(&std::string::size)) > max_entry_size)
      throw Error(std::format("{}: an entry exceeds {} bytes; put each entry on its own line", table.get_location(),
                              max_entry_size),
                  MIDAD_LIMIT_EXCEEDED);
    return row;
  };
  std::vector<Row> sample;
  for (std::optional<Row> row; sample.size() < sample_row_count && (row = read_row());)
    sample.push_back(std::move(*row));
  const Column column = sample.empty() ? Column() : find_column(file, sample);

  std::vector<std::string> cells;
  const auto add_cell = [&](Row& row) {
    if (column.index < row.size()) cells.push_back(std::move(row[column.index]));
  };
  std::ranges::for_each(sample | std::views::drop(column.first_row), add_cell);
  while (std::optional<Row> row = read_row()) add_cell(*row);
  std::vector<std::u32string> entries(cells.size());
  parallel_for(entries.size(), [&](size_t i) { entries[i] = clean_label(cells[i]); });
  std::erase(entries, U"");
  std::ranges::sort(entries);
  entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
  if (entries.empty()) throw Error(file.name + " contains no entry");
  return entries;
}

}  // namespace midad
