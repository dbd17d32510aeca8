// Test stages for the run context, error codes, migrations, the document model and untyped readers and writers.
#include <filesystem>
#include <fstream>
#include <midad/document.hpp>
#include <midad/extensions.hpp>
#include <midad/plugin.hpp>
#include <set>
#include <thread>

namespace {

using namespace midad;

struct ContextProbe {
  static constexpr auto name = "probe.context";
  static constexpr auto summary =
      "Logs its first pixel from three kinds of thread, and the number of threads in a parallel loop.";
  bool waits_for_cancellation = false;

  void declare(Params& params) {
    params.add("waits_for_cancellation", waits_for_cancellation, "Its own thread polls until the run is cancelled.");
  }
  Reading operator()(const Image& image) const {
    const std::string level = std::to_string(image[0]);
    log("caller " + level);
    std::mutex mutex;
    std::set<std::thread::id> thread_ids;
    parallel_for(8, [&](size_t) {
      log("loop " + level);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const std::lock_guard lock(mutex);
      thread_ids.insert(std::this_thread::get_id());
    });
    std::thread([&, &context = get_context()] {
      context.report_progress(context.run, 0.5, ("status " + level).c_str());
      context.log(context.run, ("thread " + level).c_str());
      while (waits_for_cancellation && context.is_cancelled(context.run) == 0)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }).join();
    log("thread count " + std::to_string(thread_ids.size()));
    return {level, 1};
  }
};

struct GateProbe {
  static constexpr auto name = "probe.gate";
  static constexpr auto summary = "Blocks an image of level 200 until a file exists, or the run is cancelled.";
  std::string file;

  void declare(Params& params) { params.add("file", file, "The path to wait for.").file(); }
  Image operator()(const Image& image) const {
    while (image[0] == 200 && !std::filesystem::exists(file) && !cancelled())
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return image;
  }
};

struct TraceProbe {
  static constexpr auto name = "probe.trace";
  static constexpr auto summary = "Appends one byte to a file for each call, and returns a copy of the first pixel.";
  std::string file;

  void declare(Params& params) { params.add("file", file, "The path to append to.").file(); }
  Image operator()(const Image& image) const {
    std::ofstream(file, std::ios::app).put('.');
    return {1, 1, image[0]};
  }
};

struct MemorizeProbe {
  static constexpr auto name = "probe.memorize";
  static constexpr auto summary = "Reads the label of a training image with the same first pixel, or else nothing.";
  std::vector<std::string> labels = std::vector<std::string>(256);

  Reading operator()(const Image& image) const { return {labels.at(image[0]), 1}; }
  void fit(const Samples<Image>& samples) {
    for (const auto& sample : samples.all()) labels[sample.input[0]] = sample.label;
  }
  void save(State& state) const { state.set("labels", labels); }
  void load(const State& state) { labels = state.get<std::vector<std::string>>("labels"); }
};

struct ErrorProbe {
  static constexpr auto name = "probe.error";
  static constexpr auto summary = "Fails with the error code that is its first pixel minus 1.";
  int creation_code = -1;

  void declare(Params& params) { params.add("creation_code", creation_code, "If not negative, creation fails."); }
  void prepare() const {
    if (creation_code >= 0) throw Error("cannot be created", static_cast<midad_error_code>(creation_code));
  }
  Reading operator()(const Image& image) const {
    if (image[0] >= 1 && image[0] <= 4) throw Error("failed", static_cast<midad_error_code>(image[0] - 1));
    return {"ok", 1};
  }
};

/// Its parameter was "head" in version 1 and "start" in version 2. Version 1 stored "tens", a tenth of "total".
struct VersionedProbe {
  static constexpr auto name = "probe.versioned";
  static constexpr auto summary = "Reads a prefix, and ten times the number of samples that it was trained on.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES, version = 3;
  using Extensions = ExtensionList<MigrationExtension>;
  std::string prefix;
  size_t total = 0;

  static Value migrate_parameters(uint32_t from_version, const Value& parameters) {
    const std::array<std::string_view, 3> names{"head", "start", "prefix"};
    Record migrated;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const bool is_renamed = parameters.name(i) == names.at(from_version - 1);
      migrated.set(is_renamed ? names.at(from_version) : parameters.name(i), parameters.items()[i]);
    }
    return migrated;
  }
  static Value migrate_state(uint32_t from_version, const Value& state) {
    return from_version == 1 ? Value(Record().set("total", 10 * state["tens"].number())) : state;
  }

  void declare(Params& params) { params.add("prefix", prefix, "Precedes the number.").tunable(); }
  Reading operator()(const Image&) const { return {prefix + std::to_string(total), 1}; }
  void fit(const Samples<Image>& samples, const Samples<Image>&, const Training& training) {
    const Value checkpoint = training.resume_from();
    total = checkpoint ? checkpoint["total"].as<size_t>() : total + 10 * samples.size();
    training.checkpoint(Record().set("total", total));
    if (std::getenv("PROBE_FAILS_AFTER_CHECKPOINT")) throw Error("failed after the checkpoint");
  }
  void save(State& state) const { state.set("total", total); }
  void load(const State& state) { total = state.get<size_t>("total"); }
};

struct AnnotateProbe {
  static constexpr auto name = "probe.annotate";
  static constexpr auto summary = "Adds the field \"acme.note\" to a reading.";
  Reading operator()(Reading reading) const {
    reading.unknown_fields.set("acme.note", "note on " + reading.text);
    return reading;
  }
};

struct SuffixProbe {
  static constexpr auto name = "probe.suffix";
  static constexpr auto summary = "Appends \"!\" to a line's text, and uses no other field.";
  Line operator()(Line line) const {
    line.text += "!";
    return line;
  }
};

struct PageProbe {
  static constexpr auto name = "probe.page";
  static constexpr auto summary = "Collects lines into a page, in reverse order, with a heading region.";
  Page operator()(const std::vector<Line>& lines) const {
    Page page;
    page.lines.assign(lines.rbegin(), lines.rend());
    page.regions.emplace_back().set(&Region::id, "r").type = RegionType::heading;
    page.unknown_fields.set("acme.line_count", lines.size());
    return page;
  }
};

struct UntypedReader {
  static constexpr auto name = "probe.levels";
  static constexpr auto summary = "Reads each byte of a .levels file as a page of one pixel, labelled with its value.";
  static constexpr uint32_t flags = MIDAD_READER;

  Value request(std::string_view request_name, const Value& argument) {
    if (request_name == "open") {
      path_ = argument["path"].text();
      if (!path_.ends_with(".levels")) return false;
      file_ = std::ifstream(path_, std::ios::binary);
      page_number_ = 0;
      return true;
    }
    const int level = request_name == "next" ? file_.get() : EOF;
    return level == EOF ? Value() : Record().set("source", path_).set("page", ++page_number_).set("level", level);
  }
  Value operator()(const Value& entry, const Value&) const {
    const auto level = entry["level"].as<uint8_t>();
    const Value line =
        Record().set("image", Image(1, 1, level)).set("text", std::to_string(level)).set("acme.shelf", 7);
    return Record().set("lines", Value::list({&line, 1}));
  }

 private:
  std::string path_;
  std::ifstream file_;
  int page_number_ = 0;
};

struct UntypedWriter {
  static constexpr auto name = "probe.binary";
  static constexpr auto summary =
      "Writes each text and the bytes 0 and 255. Omits \"1\", and gives \"2\" a sibling file.";
  static constexpr uint32_t flags = MIDAD_WRITER;

  static Value request(std::string_view request_name, const Value&) {
    if (request_name == "extension") return ".1.bin";
    return request_name == "begin" ? "<" : request_name == "end" ? ">" : Value();
  }
  WriterResult operator()(const Page& page) const {
    WriterResult result;
    result.content = Value::from_bytes(page.text + std::string("\0\xFF", 2));
    result.is_omitted = page.text == "1";
    if (page.text == "2") result.sibling_files = Record().set(".2.bin", "sibling");
    return result;
  }
};

}  // namespace

MIDAD_PLUGIN(ContextProbe, GateProbe, TraceProbe, MemorizeProbe, ErrorProbe, VersionedProbe, AnnotateProbe, SuffixProbe,
             PageProbe, UntypedReader, UntypedWriter)
