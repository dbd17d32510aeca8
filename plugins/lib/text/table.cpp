#include "lib/text/table.hpp"

#include <csv.h>

#include <format>
#include <midad/unicode.hpp>

namespace midad {
namespace {

/// Also true after apostrophes, so that adding and removing one guard are inverses.
bool needs_formula_guard(std::string_view text) {
  const size_t start = text.find_first_not_of('\'');
  return start < text.size() && std::string_view("=+-@\t\r").contains(text[start]);
}

std::string clean_cell(std::string_view text) {
  if (text.starts_with('\'') && needs_formula_guard(text)) text.remove_prefix(1);
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(" \t\n") + 1));
}

}  // namespace

/// Runs libcsv in strict mode, and takes a cell that it rejects literally, up to the next separator. In lenient mode
/// a stray quote would merge the following rows into its cell.
class CsvParser {
 public:
  explicit CsvParser(char separator) : separator_(separator) { init_parser(); }
  CsvParser(const CsvParser&) = delete;
  CsvParser& operator=(const CsvParser&) = delete;
  ~CsvParser() { csv_free(&state_); }

  /// `get_line(index)` points to a line of the row, or is null if the row cannot extend to it. Line 0 exists.
  template <class GetLine>
  Row parse_row(const GetLine& get_line) {
    struct Position {
      size_t line = 0, column = 0;
    } position, cell_start;
    cells_.clear();
    has_literal_quote = has_row_ended_ = false;
    while (!has_row_ended_) {
      const size_t cell_count = cells_.size();
      const auto* line = get_line(position.line);
      const auto get_chunk = [&] {
        const std::string_view remainder = std::string_view(*line).substr(position.column);
        return remainder.substr(0, remainder.find(separator_));
      };
      std::string_view chunk = line ? get_chunk() : "";
      const auto ends_line = [&] { return position.column + chunk.size() == line->size(); };
      if (!line || !parse_chunk(chunk) || !parse_chunk({ends_line() ? "\n" : &separator_, 1})) {
        csv_free(&state_);
        init_parser();
        position = cell_start;
        line = get_line(position.line);
        chunk = get_chunk();
        cells_.push_back(clean_cell(chunk));
        has_literal_quote = true;
        has_row_ended_ = ends_line();
      }
      has_separator = cells_.size() > 1 || !has_row_ended_;
      position =
          ends_line() ? Position{position.line + 1, 0} : Position{position.line, position.column + chunk.size() + 1};
      if (cells_.size() > cell_count) cell_start = position;
    }
    line_count = position.line;
    while (!cells_.empty() && cells_.back().empty()) cells_.pop_back();
    return std::move(cells_);
  }

  // Of the row last parsed.
  size_t line_count = 0;
  bool has_separator = false, has_literal_quote = false;

 private:
  void init_parser() {
    csv_init(&state_, CSV_STRICT | CSV_REPALL_NL);
    csv_set_delim(&state_, static_cast<unsigned char>(separator_));
  }

  bool parse_chunk(std::string_view text) {
    const auto add_cell = [](void* cell, size_t size, void* self) {
      static_cast<CsvParser*>(self)->cells_.push_back(clean_cell({static_cast<char*>(cell), size}));
    };
    const auto end_row = [](int, void* self) { static_cast<CsvParser*>(self)->has_row_ended_ = true; };
    // libcsv grows its buffer by this constant, which would take quadratic time for a long cell.
    csv_set_blk_size(&state_, std::max<size_t>(256, csv_get_buffer_size(&state_) + text.size()));
    return text.empty() || csv_parse(&state_, text.data(), text.size(), add_cell, end_row, this) == text.size();
  }

  char separator_;
  csv_parser state_{};
  Row cells_;
  bool has_row_ended_ = false;
};

TableReader::TableReader(LineReader lines, char separator, LinePredicate is_complete_row)
    : lines_(std::move(lines)),
      separator_(separator),
      is_complete_row_(std::move(is_complete_row)),
      parser_(std::make_unique<CsvParser>(separator)) {}

TableReader::~TableReader() = default;

const std::string* TableReader::peek_line(size_t index) {
  while (index >= buffered_lines_.size()) {
    std::optional<std::string> line = lines_.next();
    if (!line) return nullptr;
    std::string normalized = as_it_looks(*line);
    buffered_lines_.push_back({std::move(*line), std::move(normalized)});
  }
  return &buffered_lines_[index].normalized;
}

std::optional<Row> TableReader::next() {
  while (true) {
    for (; row_line_count_ > 0; --row_line_count_, ++line_number_) buffered_lines_.pop_front();
    const std::string* const first_line = peek_line(0);
    if (!first_line) return std::nullopt;
    row_line_count_ = 1;
    if (first_line->find_first_not_of(" \t,;") == std::string::npos) continue;
    size_t accepted_index = 0;
    Row row = parser_->parse_row([&](size_t index) -> const std::string* {
      const std::string* const line = peek_line(index);
      if (line && index > accepted_index && is_complete_row_ && is_complete_row_(*line) &&
          is_complete_row_(*first_line))
        return nullptr;
      accepted_index = std::max(accepted_index, index);
      return line;
    });
    row_line_count_ = parser_->line_count;
    if (!row.empty()) return row;
  }
}

std::string TableReader::get_location() const { return std::format("{}, line {}", lines_.get_name(), line_number_); }

Row TableReader::get_raw_row() const {
  return CsvParser(separator_).parse_row([&](size_t index) {
    return index < row_line_count_ ? &buffered_lines_[index].raw : nullptr;
  });
}

bool TableReader::has_separator() const { return parser_->has_separator; }
bool TableReader::has_literal_quote() const { return parser_->has_literal_quote; }

Row split_row(std::string_view line, char separator) {
  return CsvParser(separator).parse_row([&](size_t index) { return index == 0 ? &line : nullptr; });
}

std::string format_csv_cell(std::string text) {
  if (needs_formula_guard(text)) text.insert(0, "'");
  if (text.find_first_of(",;\"\n\r\t") == std::string::npos) return text;
  std::string quoted(2 * text.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), text.data(), text.size()));
  return quoted;
}

}  // namespace midad
