#include "session/editing/text_export.hpp"

#include <format>
#include <fstream>
#include <ranges>
#include <set>

#include "host/context.hpp"
#include "host/errors.hpp"
#include "runtime/conversions.hpp"
#include "runtime/results.hpp"
#include "session/editing/page_writer.hpp"
#include "session/editing/recognition.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

Value make_text_row(const LoadedLayout& page) {
  Page row;
  std::vector<Value> readings;
  for (const auto& [stored, input_line] : std::views::zip(page.layout.lines, page.document.lines)) {
    Reading reading(stored.text, 1);
    for (const Word& word : stored.words) {
      reading.words.push_back(page.to_pixels(word));
      if (stored.review_status == ReviewStatus::checked) reading.words.back().confidence = 1;
      reading.confidence *= reading.words.back().confidence;
    }
    readings.push_back(reading);
    row.lines.emplace_back(get_inherited_fields(input_line).update(Record(readings.back())));
    row.lines.back().set(&Line::review_status, stored.review_status);
  }
  const Reading joined = join_readings(readings);
  row.set(&Page::source, page.document.file.empty() ? page.entry.source : page.document.file)
      .set(&Page::page_number, page.entry.page_number)
      .set(&Page::lines, row.lines);
  return row.set(&Page::text, joined.text).set(&Page::confidence, joined.confidence).set(&Page::rejected, false);
}

}  // namespace

TextExport export_text(const Collection& collection, const ScanList& scans, const std::string& format,
                       const std::string& stem, const fs::path& output_directory) {
  TextExport result;
  std::set<fs::path> targets, written_files;
  PageWriter writer(collection.get_registry(), format, [&](const fs::path& path, std::string_view bytes) {
    const fs::path relative_path = path.lexically_relative(collection.get_directory()),
                   output = output_directory / relative_path;
    if (relative_path.empty() || std::ranges::contains(relative_path, ".."))
      throw Error(path.string() + " lies outside the directory");
    if (written_files.insert(relative_path).second) result.files.push_back(relative_path);
    fs::create_directories(output.parent_path());
    if (!(std::ofstream(output, std::ios::binary | std::ios::app) << bytes).flush())
      throw Error("cannot write " + output.string());
  });
  const bool is_single_page = writer.get_traits().has(MIDAD_WRITES_ONE_PAGE);
  const std::string& suffix = writer.get_traits().suffix;
  if (!is_single_page) writer.begin_file(collection.get_directory() / (stem + suffix));
  for (const std::shared_ptr<Scan>& scan : scans) {
    RunContext::get_current().throw_if_cancelled();
    if (!scan->compute_summary()->has_layout) {
      ++result.omitted_scan_count;
      continue;
    }
    call_with_location(scan->name, [&] {
      const LoadedLayout page(*scan);
      fs::path target = fs::path(scan->get_files().get_layout_path()).replace_extension().string() + suffix;
      for (int copy = 2; !targets.insert(target).second; ++copy)
        target = std::format("{}.{}{}", page.entry.source, copy, suffix);
      if (is_single_page) writer.begin_file(target);
      writer.write_page(make_text_row(page), page.document, page.entry);
      if (is_single_page) writer.finish_file();
    });
  }
  if (!is_single_page) writer.finish_file();
  if (result.files.empty()) throw Error(std::format("the scans hold nothing for the format {}", format));
  return result;
}

}  // namespace midad
