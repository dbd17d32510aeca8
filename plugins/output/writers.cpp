// The text, jsonl and csv formats.
#include <charconv>
#include <midad/document.hpp>
#include <midad/io.hpp>
#include <midad/json.hpp>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>

#include "lib/text/table.hpp"

namespace midad {
namespace {

constexpr auto replacement_character = "\xEF\xBF\xBD";

/// The double that prints with no more digits than a float has.
double round_to_float_digits(double number) {
  std::array<char, 32> text{};
  std::from_chars(text.data(), std::to_chars(text.data(), text.data() + text.size(), static_cast<float>(number)).ptr,
                  number);
  return number;
}

template <class T>
Json to_nested_arrays(const T*& element, std::span<const int64_t> shape) {
  if (shape.empty()) return std::is_same_v<T, float> ? Json(round_to_float_digits(*element++)) : Json(*element++);
  Json list = Json::array();
  for (int64_t i = 0; i < shape[0]; ++i) list.push_back(to_nested_arrays(element, shape.subspan(1)));
  return list;
}

template <class T>
Json to_nested_arrays(const Value& tensor) {
  const T* first = tensor.elements<T>().data();
  return to_nested_arrays(first, {tensor.raw()->shape, tensor.raw()->rank});
}

Json convert_tensor(const Value& tensor, const std::string&) {
  if (tensor.raw()->element == MIDAD_U8) return to_nested_arrays<uint8_t>(tensor);
  if (tensor.raw()->element == MIDAD_I32) return to_nested_arrays<int32_t>(tensor);
  return tensor.raw()->element == MIDAD_F64 ? to_nested_arrays<double>(tensor) : to_nested_arrays<float>(tensor);
}

std::string format_json(const Value& value) { return dump(to_json(value, convert_tensor)); }

struct TextWriter {
  static constexpr auto name = "text";
  static constexpr auto summary = "One line of output for each line read; U+FFFD for a rejected one.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".txt", media_type = "text/plain; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  /// A line or page that failed gives an empty line, so that the output stays aligned with the input.
  std::string operator()(const Page& page) const {
    if (!page.fields && !page.has(&Page::lines)) return format_text(page);
    std::string text;
    for (const Line& line : page.fields ? page.fields.as<std::vector<Line>>() : page.lines) {
      const Value value = LineValue(line.unknown_fields).value;
      text += value ? format_json(value) + "\n" : format_text(line);
    }
    return text;
  }

 private:
  static std::string format_text(const auto& result) {
    return (result.rejected ? replacement_character : result.text) + "\n";
  }
};

struct JsonLinesWriter {
  static constexpr auto name = "jsonl";
  static constexpr auto summary = "One JSON object for each page.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".jsonl", media_type = "application/x-ndjson";
  using Extensions = ExtensionList<WriterExtension>;

  /// Takes the `Page` as a plain value, since it prints all fields alike.
  std::string operator()(const Value& page) const { return format_json(page) + "\n"; }
};

class CsvWriter {
 public:
  static constexpr auto name = "csv";
  static constexpr auto summary =
      "One row for each page: source, page, text, confidence, rejected and error. A form has three columns for each "
      "field instead of the text.";
  static constexpr uint32_t flags = MIDAD_WRITER;
  static constexpr auto suffix = ".csv", media_type = "text/csv; charset=utf-8";
  using Extensions = ExtensionList<WriterExtension>;

  std::string begin(const WriterOptions& options) {
    field_names_ = options.field_names;
    std::string header = "source,page,";
    for (const std::string& field_name : field_names_) {
      for (const char* ending : {"", "_confidence", "_rejected"}) header += format_text(field_name + ending) + ",";
    }
    return header + (field_names_.empty() ? "text," : "") + "confidence,rejected,error\n";
  }

  std::string operator()(const Page& page) const {
    std::string row = format_text(page.source) + "," + std::to_string(page.page_number) + ",";
    for (const std::string& field_name : field_names_) {
      const Line field(page.fields[field_name]);
      row += format_text(field.text) + "," + format_scores(field);
    }
    if (field_names_.empty()) row += format_text(page.text) + ",";
    return row + format_scores(page) + format_text(page.error) + "\n";
  }

 private:
  static std::string format_text(const std::string& text) { return format_csv_cell(utf8(code_points(text))); }

  /// The cells `confidence` and `rejected`, each followed by a comma. They are empty without a reading.
  template <class Result>
  static std::string format_scores(const Result& result) {
    if (!result.has(&Result::confidence)) return ",,";
    return format_json(round_to_float_digits(result.confidence)) + (result.rejected ? ",true," : ",false,");
  }

  std::vector<std::string> field_names_;
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::TextWriter, midad::JsonLinesWriter, midad::CsvWriter)
