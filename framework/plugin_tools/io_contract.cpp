#include "plugin_tools/io_contract.hpp"

#include <midad/document.hpp>

#include "host/errors.hpp"
#include "host/extensions.hpp"
#include "plugin_tools/examples.hpp"

namespace midad {
namespace {

constexpr size_t max_checked_pages = 8;

/// Returns false if `reader` declines the request.
bool check_request(Stage& reader, OpenRequest request) {
  if (!open_input(reader, request)) return false;
  const Value options = request.erase(&OpenRequest::path).erase(&OpenRequest::pixels);
  std::vector<Value> entries;
  while (Value entry = entries.size() < max_checked_pages ? read_next_entry(reader) : Value())
    entries.push_back(call_with_location("its entry", [&] { return Value(PageEntry(entry)); }));
  if (entries.empty()) throw Error("it accepts the file, but lists no page");
  const auto load_page = [&](size_t index) { return reader.call(std::array{entries[index], options}); };
  std::vector<Value> documents;
  for (size_t i = 0; i < entries.size(); ++i) {
    const Document document(documents.emplace_back(load_page(i).checked()));
    if (document.lines.empty() && !document.is_skipped) throw Error("its document has no lines");
    for (const InputLine& line : document.lines) {
      if (!line.image && !line.is_corpus && !line.is_generated) throw Error("a line has no image");
      require_type(Value(line.image).checked(), {Image::type});
    }
  }
  check_concurrent_calls(load_page, documents);
  return true;
}

std::string write_example_file(Stage& writer, const WriterTraits& traits) {
  std::string bytes;
  const auto append = [&](const Value& part) { return part ? (bytes.append(part.get_bytes()), true) : false; };
  append(begin_output(writer, WriterOptions().set(&WriterOptions::existing_text, "replace")));
  for (size_t index = 0; index < (traits.has(MIDAD_WRITES_ONE_PAGE) ? 1 : 2); ++index) {
    Page row(make_example({Page::type}, index, Random(index)));
    row.source = "<example>";
    row.page_number = static_cast<int>(index) + 1;
    Document document;
    document.scan = document.lines.emplace_back().image = make_example({Image::type}, index, Random(index));
    document.set(&Document::target, "example" + traits.suffix).set(&Document::index, index);
    const Value output = writer.call(std::array<Value, 2>{row, document}).checked();
    if (output.kind() != MIDAD_RECORD) {
      append(output);
      continue;
    }
    const WriterResult result(output);
    append(result.content);
    for (const Value& files : {result.side_files, result.sibling_files}) std::ranges::for_each(files.items(), append);
  }
  while (append(end_output(writer)) && traits.has(MIDAD_WRITES_AT_END)) {
  }
  return bytes;
}

}  // namespace

std::string check_reader(const StageType& type, const Fixture& fixture) {
  Stage reader(type, fixture.settings);
  OpenRequest request;
  request.existing_text = "replace";
  for (const std::filesystem::path& file : fixture.files) {
    call_with_location(file.string(), [&] {
      request.path = file.string();
      // A reader of text without images accepts a file only for training.
      if (!check_request(reader, request) &&
          !check_request(reader, OpenRequest(request).set(&OpenRequest::is_training, true)))
        throw Error("it does not accept this file");
    });
  }
  request.path = "<example>";
  request.pixels = make_example({Image::type}, 0, Random(0));
  if (!check_request(reader, request) && fixture.files.empty())
    return "declarations only, since it needs \"files\" in --fixtures";
  return "declarations, entries, documents and threads";
}

std::string check_writer(const StageType& type, const Fixture& fixture) {
  Stage writer(type, fixture.settings);
  const WriterTraits traits = get_writer_traits(writer);
  if (!traits.suffix.starts_with('.')) throw Error("its suffix does not start with a dot");
  // The host reuses one instance for all files of a directory.
  const std::string first_file = write_example_file(writer, traits), second_file = write_example_file(writer, traits);
  if (first_file.empty()) throw Error("it writes nothing for the example pages");
  if (!first_file.substr(0, 8192).contains(traits.signature)) throw Error("its signature is not in the first 8 KiB");
  if (first_file != second_file) throw Error("the same pages give different bytes in its second file");
  return "declarations, output, signature and determinism";
}

std::string check_reporter(const StageType& type, const Fixture& fixture) {
  const Value step =
      Record().set("id", "scan").set("type", "image").set("value", make_example({Image::type}, 0, Random(0)));
  const Value example = Record().set("name", "example_name").set("steps", Value::list({&step, 1}));
  const Value content = Record()
                            .set("pipeline", "example")
                            .set("graph", Value::list({}))
                            .set("pages", Value::list({}))
                            .set("examples", Value::list({&example, 1}));
  if (!Stage(type, fixture.settings).call({&content, 1}).checked().get_bytes().contains("example_name"))
    throw Error("its report lacks the example's name");
  return "declarations and output";
}

}  // namespace midad
