// A third party's plugin in the API of release 0.2.0. The tests compile it against that release's SDK.
#include <fstream>
#include <midad/plugin.hpp>

namespace {

using midad::Value;

struct LevelReader {
  static constexpr auto name = "legacy.reader";
  static constexpr auto summary = "Reads each number of a .levels file as a page with one pixel of that grey level.";
  static constexpr uint32_t flags = MIDAD_READER;
  std::string path;
  std::ifstream file;
  int page_count = 0;

  Value request(std::string_view verb, const Value& argument) {
    if (verb == "open" && argument["path"].text().ends_with(".levels")) {
      path = argument["path"].text();
      file = std::ifstream(path);
      page_count = 0;
      return true;
    }
    int level = 0;
    if (verb != "next" || !(file >> level)) return {};
    return midad::Record().set("source", path).set("page", ++page_count).set("level", level);
  }

  Value operator()(const Value& entry, const Value&) const {
    const int level = entry["level"].as<int>();
    if (level > 255) throw midad::Error("level " + std::to_string(level) + " exceeds 255");
    const Value line = midad::Record().set("image", midad::Image(1, 1, level)).set("text", std::to_string(level));
    return midad::Record().set("lines", std::vector{line});
  }
};

struct LevelRecognizer {
  static constexpr auto name = "legacy.recognizer";
  static constexpr auto summary = "Reads the first pixel's grey level plus an offset.";
  int offset = 0;

  void declare(midad::Params& params) { params.add("offset", offset, "Added to the level.").range(0, 9); }
  midad::Reading operator()(const midad::Image& image) const { return {std::to_string(image[0] + offset), 0.5}; }
  static Value request(std::string_view verb, const Value&) {
    return verb == "alphabet" ? Value(std::vector<std::string>{"0", "1"}) : Value();
  }
};

struct ListWriter {
  static constexpr auto name = "legacy.list";
  static constexpr auto summary = "Writes each page's number and text between a header and a footer.";
  static constexpr uint32_t flags = MIDAD_WRITER;

  static Value request(std::string_view verb, const Value&) {
    if (verb == "extension") return ".list";
    if (verb == "begin") return "header\n";
    return verb == "end" ? "footer\n" : Value();
  }

  std::string operator()(const Value& row) const {
    return std::to_string(row["page"].as<int>()) + "=" + row[row["error"] ? "error" : "text"].as<std::string>() + "\n";
  }
};

struct PageWriter {
  static constexpr auto name = "legacy.page";
  static constexpr auto summary = "Writes each page's text to one file, and its line count to a second one.";
  static constexpr uint32_t flags = MIDAD_WRITER;

  static Value request(std::string_view verb, const Value&) {
    if (verb == "extension") return ".page";
    return verb == "traits" ? Value(midad::Record().set("one_page", true)) : Value();
  }

  Value operator()(const Value& row, const Value& document) const {
    const Value side_files = midad::Record().set(".count", std::to_string(document["lines"].size()));
    return midad::Record().set("text", row["text"]).set("beside", side_files);
  }
};

}  // namespace

MIDAD_PLUGIN(LevelReader, LevelRecognizer, ListWriter, PageWriter)
