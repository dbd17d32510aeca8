// CSV and TSV, on libcsv.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "lib/files/files.hpp"

namespace midad {

/// Cells without their quotes, outer spaces and formula guard. Empty cells at the end are dropped.
using Row = std::vector<std::string>;

class CsvParser;

/// Reads the rows of a table, normalised by `as_it_looks`. A quoted cell may hold line breaks. A quote that does not
/// enclose a whole cell is part of the text, as it often is in TSV files.
class TableReader {
 public:
  using LinePredicate = std::function<bool(std::string_view)>;

  /// A quoted cell does not continue from one line that satisfies `is_complete_row` into another.
  TableReader(LineReader lines, char separator, LinePredicate is_complete_row = {});
  ~TableReader();

  /// Skips rows without content.
  std::optional<Row> next();

  // The functions below describe the row last read.
  /// "labels.csv, line 7", for its first line.
  std::string get_location() const;
  /// With its direction marks and special spaces.
  Row get_raw_row() const;
  bool has_separator() const;
  bool has_literal_quote() const;
  double get_fraction_read() const { return lines_.get_fraction_read(); }

 private:
  struct BufferedLine {
    std::string raw, normalized;
  };
  const std::string* peek_line(size_t index);

  LineReader lines_;
  char separator_;
  LinePredicate is_complete_row_;
  std::unique_ptr<CsvParser> parser_;
  std::deque<BufferedLine> buffered_lines_;  ///< From the first line of the current row.
  size_t line_number_ = 1, row_line_count_ = 0;
};

/// The cells of a single line.
Row split_row(std::string_view line, char separator);

/// Quotes `text` where needed. Text that a spreadsheet would evaluate gets a formula guard: a leading apostrophe.
std::string format_csv_cell(std::string text);

}  // namespace midad
