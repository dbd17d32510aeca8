// The reader of CSV and TSV files that list images and their texts.
#include <charconv>
#include <format>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>

#include "input/document_loader.hpp"
#include "lib/image_io/image_file.hpp"
#include "lib/image_io/image_format.hpp"
#include "lib/text/table.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

std::string get_cell(const Row& row, size_t column) { return column < row.size() ? row[column] : ""; }

/// `header.size()` if there is none.
size_t find_column(const Row& header, std::string_view title) {
  return static_cast<size_t>(std::ranges::find(header, title, to_lower_case) - header.begin());
}

/// The reader's own fields of a `PageEntry`.
struct ManifestRow : RecordView<ManifestRow> {
  Value label, error;

  ManifestRow() = default;
  explicit ManifestRow(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("text", &ManifestRow::label);
    visit("error", &ManifestRow::error);
  }
};

class Manifest {
 public:
  /// The first row that names an image determines the columns. The row above it may be a header.
  Manifest(const fs::path& path, bool needs_labels)
      : directory_(path.parent_path()), needs_labels_(needs_labels), table_(open_table(path, choose_separator(path))) {
    Row header;
    for (int index = 0; index < max_leading_rows && (first_row_ = table_.next()); ++index) {
      const Row& row = first_row_.value();
      if (const auto column = find_image_column(row)) {
        image_column_ = *column;
        if (const size_t page = find_column(header, "page"); page < header.size()) page_column_ = page;
        if (needs_labels_) find_text_column(row, header);
        return;
      }
      header = row;
    }
    throw Error(
        "no row of the manifest names an image in a column of its own; separate columns by commas, semicolons or tabs");
  }

  std::optional<PageEntry> read_entry() {
    if (entry_.page_number < last_page_number_) return entry_.set(&PageEntry::page_number, entry_.page_number + 1);
    const std::optional<Row> row = first_row_ ? std::exchange(first_row_, std::nullopt) : table_.next();
    if (!row) return std::nullopt;
    entry_ = {};
    entry_.source = table_.get_location();
    entry_.done_fraction = table_.get_fraction_read();
    entry_.page_number = last_page_number_ = 1;
    ManifestRow fields;
    fields.error = catching([&] { describe_row(*row); });
    if (needs_labels_) fields.label = get_cell(*row, text_column_);
    entry_.unknown_fields = Record(fields);
    return entry_;
  }

 private:
  static constexpr int max_leading_rows = 100, sample_row_count = 10;

  /// A file's name may really hold direction marks, and macOS decomposes its accents.
  fs::path resolve_path(const std::string& name, const std::string& raw_name = {}) const {
    const auto to_path = [&](std::string variant) {
      std::ranges::replace(variant, '\\', '/');
      return directory_ / variant;
    };
    std::error_code error;
    for (const std::string& variant : {raw_name, name}) {
      if (fs::path path = to_path(variant); fs::is_regular_file(path, error)) return path;
    }
    for (const Form form : {Form::nfc, Form::nfd}) {
      if (fs::path path = to_path(utf8(normalize(code_points(name), form))); fs::is_regular_file(path, error))
        return path;
    }
    return to_path(name);
  }

  bool names_existing_image(const std::string& cell) const {
    const fs::path path = resolve_path(cell);
    std::error_code error;
    return fs::is_regular_file(path, error) && is_image(path);
  }

  /// A text can end like an image's name, so a file that exists takes precedence.
  std::optional<size_t> find_image_column(const Row& row) const {
    auto cell = std::ranges::find_if(row, [&](const std::string& text) { return names_existing_image(text); });
    if (cell == row.end()) cell = std::ranges::find_if(row, has_image_extension);
    return cell == row.end() ? std::nullopt : std::optional(static_cast<size_t>(cell - row.begin()));
  }

  TableReader open_table(const fs::path& path, char separator) const {
    return {LineReader(path), separator, [this, separator](std::string_view line) {
              const Row row = split_row(line, separator);
              return row.size() > 1 && find_image_column(row);
            }};
  }

  /// The separator that best isolates the names of images in the first rows.
  char choose_separator(const fs::path& path) const {
    const auto compute_score = [&](char separator) {
      int existing_count = 0, isolated_count = 0, image_count = 0, separated_count = 0;
      TableReader table = open_table(path, separator);
      // An encoding error is reported when its row is read.
      catching([&] {
        for (int index = 0; index < max_leading_rows && image_count < sample_row_count; ++index) {
          const std::optional<Row> row = table.next();
          if (!row) break;
          separated_count += table.has_separator();
          const auto column = find_image_column(*row);
          if (!column) continue;
          ++image_count;
          existing_count += names_existing_image((*row)[*column]);
          isolated_count += (*row)[*column].find_first_of("\t;,") == std::string::npos;
        }
      });
      return std::tuple(existing_count, isolated_count, image_count, separated_count);
    };
    constexpr std::array separators{'\t', ';', ','};
    std::array<std::tuple<int, int, int, int>, separators.size()> scores;
    std::ranges::transform(separators, scores.begin(), compute_score);
    return separators[static_cast<size_t>(std::ranges::max_element(scores) - scores.begin())];
  }

  void find_text_column(const Row& row, const Row& header) {
    column_count_ = header.size();
    for (const char* title : {"text", "transcription", "label", "truth", "ground_truth", "gt", "class", "word"}) {
      text_column_ = find_column(header, title);
      if (text_column_ < header.size() && text_column_ != image_column_) return;
    }
    if (std::ssize(row) - std::ranges::count(row, "") > 2) {
      throw Error(table_.get_location() +
                  " has more than two columns; add a header that calls one \"text\", or put a text that holds the "
                  "separator in quotes");
    }
    text_column_ = image_column_ > 0 && !row[image_column_ - 1].empty() ? image_column_ - 1 : image_column_ + 1;
    column_count_ = std::max(text_column_, image_column_) + 1;
  }

  /// For a file of one page, a "page" column may mean something else, such as the page of a book.
  void select_pages(const Row& row, int page_count) {
    const std::string cell = page_column_ ? get_cell(row, *page_column_) : "";
    if (cell.empty() && needs_labels_) {
      throw Error(
          std::format("{} has one text for {} pages; give each page a row, with its number in a column \"page\"",
                      table_.get_location(), page_count));
    }
    int page = 1;
    if (!cell.empty() && (std::from_chars(cell.data(), cell.data() + cell.size(), page).ec != std::errc() || page < 1 ||
                          page > page_count))
      throw Error(std::format("{} has the page \"{}\"; expected 1 to {}", table_.get_location(), cell, page_count));
    entry_.page_number = page;
    entry_.page_count = page_count;
    last_page_number_ = cell.empty() ? page_count : page;
  }

  void describe_row(const Row& row) {
    const std::string name = get_cell(row, image_column_);
    const fs::path image = resolve_path(name, get_cell(table_.get_raw_row(), image_column_));
    if (name.empty() || !is_image(image)) throw Error("the row names no image");
    std::error_code error;
    const size_t file_size = fs::file_size(image, error);
    entry_.source = image.string();
    entry_.byte_count = error ? 0 : static_cast<double>(file_size);
    if (needs_labels_ && row.size() > column_count_)
      throw Error(table_.get_location() + " has too many columns; put a text that holds the separator in quotes");
    if (const int page_count = count_pages(image); page_count > 1) select_pages(row, page_count);
  }

  fs::path directory_;
  bool needs_labels_;
  TableReader table_;
  std::optional<Row> first_row_;
  size_t image_column_ = 0, text_column_ = 1, column_count_ = 2;
  std::optional<size_t> page_column_;
  PageEntry entry_;
  int last_page_number_ = 0;
};

class ManifestReader {
 public:
  static constexpr auto name = "manifest";
  static constexpr auto summary = "Reads CSV and TSV files that list images and their texts.";
  static constexpr uint32_t flags = MIDAD_READER;
  static constexpr auto protected_suffixes = ".csv .tsv";
  using Extensions = ExtensionList<ReaderExtension>;

  bool open(const OpenRequest& request) {
    const std::string extension = get_extension(request.path);
    if (!request.directory.empty() || (extension != ".csv" && extension != ".tsv")) return false;
    manifest_.emplace(request.path, request.needs_labels);
    return true;
  }

  std::optional<PageEntry> next() { return manifest_ ? manifest_->read_entry() : std::nullopt; }

  Document operator()(const PageEntry& entry, const OpenRequest&) const {
    const ManifestRow row(entry.unknown_fields);
    Value(row.error).checked();
    return load_image_document(entry.source, entry.page_number, row.label);
  }

 private:
  std::optional<Manifest> manifest_;
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::ManifestReader)
