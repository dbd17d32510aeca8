// Trivial stages that exercise the runtime.
#include <atomic>
#include <chrono>
#include <midad/plugin.hpp>
#include <thread>

namespace {

using namespace midad;

struct Pass {
  static constexpr auto name = "probe.pass";
  static constexpr auto summary = "Returns its input.";
  Image operator()(const Image& image) const { return image; }
};

struct Level {
  static constexpr auto name = "probe.level";
  static constexpr auto summary = "Reads the first pixel as a number. Fails for 13, and returns nothing for 0.";
  bool has_jitter = false;

  void declare(Params& params) {
    params.add("has_jitter", has_jitter, "Sleeps for a variable time, so that items finish out of order.");
  }
  std::optional<Reading> operator()(const Image& image) const {
    if (image[0] == 13) throw Error("the level is 13");
    if (has_jitter) std::this_thread::sleep_for(std::chrono::microseconds(image[0] % 7 * 200));
    return image[0] == 0 ? std::nullopt : std::optional(Reading(std::to_string(image[0]), 1));
  }
};

struct Rows {
  static constexpr auto name = "probe.rows";
  static constexpr auto summary = "One image for each row.";
  std::vector<Image> operator()(const Image& image) const {
    std::vector<Image> rows;
    rows.reserve(static_cast<size_t>(image.height()));
    for (int y = 0; y < image.height(); ++y) rows.emplace_back(1, 1, image.at(0, y));
    return rows;
  }
};

struct Join {
  static constexpr auto name = "probe.join";
  static constexpr auto summary = "Joins a list of readings.";
  Reading operator()(const std::vector<Reading>& parts) const {
    std::string text;
    for (const Reading& part : parts) text += part.text + "+";
    return {text, 1};
  }
};

struct Pair {
  static constexpr auto name = "probe.pair";
  static constexpr auto summary = "Appends an image's height to a reading.";
  Reading operator()(const Reading& reading, const Image& image) const {
    return {reading.text + "/" + std::to_string(image.height()), 1};
  }
};

struct Brighten {
  static constexpr auto name = "probe.brighten";
  static constexpr auto summary = "Adds 1 to a batch of images. A level of 99 fails the whole batch.";
  Batch<Image> operator()(const Batch<Image>& images) const {
    Batch<Image> results;
    for (const Image& image : images) {
      if (image[0] == 99) throw Error("the level is 99");
      results.emplace_back(1, 1, image[0] + 1);
    }
    return results;
  }
};

struct Say {
  static constexpr auto name = "probe.say";
  static constexpr auto summary = "Returns its parameters as the text of every image.";
  std::string text, file;

  void declare(Params& params) {
    params.add("text", text, "The text.");
    params.add("file", file, "A path, which is appended to the text.").file();
  }
  Reading operator()(const Image&) const { return {text + file, 0.5}; }
  static Value request(std::string_view request_name, const Value&) {
    return request_name == "picture" ? Image(3, 2, 77) : Value();
  }
};

struct Lookup {
  static constexpr auto name = "probe.lookup";
  static constexpr auto summary = "Reads the text whose index is the level of the centre pixel.";
  std::vector<std::string> texts;

  void declare(Params& params) { params.add("texts", texts, "The text for each level."); }
  Reading operator()(const Image& image) const {
    return {texts.empty() ? "" : texts.at(image.at(image.width() / 2, image.height() / 2)), 1};
  }
};

struct Collect {
  static constexpr auto name = "probe.collect";
  static constexpr auto summary = "Stores its samples, so that a test can inspect them in the model.";
  std::vector<std::string> labels, validation_labels;
  std::vector<std::vector<uint8_t>> epochs;

  Reading operator()(const Image&) const { return {}; }
  void fit(const Samples<Image>& training, const Samples<Image>& validation) {
    for (const auto& sample : training.all()) labels.push_back(sample.label);
    for (const auto& sample : validation.all()) validation_labels.push_back(sample.label);
    for (const uint32_t epoch : {0, 1, 1, 2}) {
      const Image image = training.input(0, epoch);
      epochs.emplace_back(image.begin(), image.end());
    }
  }
  void save(State& state) const {
    state.set("labels", labels).set("validation_labels", validation_labels).set("epochs", epochs);
  }
  void load(const State&) {}
};

struct AsScores {
  static constexpr auto name = "probe.scores";
  static constexpr auto summary = "Each row is a frame, whose grey levels are sixteen times its logits.";
  std::vector<std::string> alphabet;
  bool is_rtl = false;

  void declare(Params& params) {
    params.add("alphabet", alphabet, "The symbols after the blank.");
    params.add("rtl", is_rtl, "Whether the text runs from right to left.");
  }
  Scores operator()(const Image& image) const {
    Grid<float> frames(image.width(), image.height());
    for (int y = 0; y < image.height(); ++y) {
      double sum = 0;
      for (int x = 0; x < image.width(); ++x) sum += std::exp(image.at(x, y) / 16.0);
      for (int x = 0; x < image.width(); ++x)
        frames.at(x, y) = static_cast<float>(image.at(x, y) / 16.0 - std::log(sum));
    }
    frames.set_to_page({{10, 0, 0, 0, 20, 0}});
    return {frames, alphabet, is_rtl};
  }
};

struct SplitRows {
  static constexpr auto name = "probe.split_rows";
  static constexpr auto summary = "Splits an image at its black rows.";

  std::vector<Image> operator()(const Image& image) const {
    std::vector<Image> parts;
    for (int top = 0, y = 0; y < image.height(); ++y) {
      if (*std::max_element(image.row(y), image.row(y + 1)) > 0) continue;
      std::copy(image.row(top), image.row(y), parts.emplace_back(image.width(), y - top).data());
      top = y + 1;
    }
    return parts;
  }
};

/// Violates one rule of the ABI, for `midad test-plugin` to detect.
struct Faulty {
  static constexpr auto name = "probe.faulty";
  static constexpr auto summary = "Has the selected fault.";
  enum class Fault { none, writes, counts, races, forgets } fault = Fault::none;
  float learned_value = 0;
  mutable std::atomic<int> call_count = 0, active_call_count = 0;

  void declare(Params& params) {
    params.add("fault", fault, "The rule that it violates.", {"none", "writes", "counts", "races", "forgets"});
  }
  Features operator()(Features features) const {
    Features result(1);
    if (fault == Fault::writes) features[0] += 1;
    const int concurrent_call_count = active_call_count++;
    if (fault == Fault::races) std::this_thread::sleep_for(std::chrono::microseconds(100));
    --active_call_count;
    result[0] = learned_value + static_cast<float>(fault == Fault::counts  ? ++call_count
                                                   : fault == Fault::races ? concurrent_call_count
                                                                           : 0);
    return result;
  }
  void fit(const Samples<Features>& training) { learned_value = training.input(0)[0]; }
  void save(State& state) const { state.set("learned_value", fault == Fault::forgets ? 0 : learned_value); }
  void load(const State& state) { learned_value = state.get<float>("learned_value"); }
};

}  // namespace

MIDAD_PLUGIN(Pass, Level, Rows, Join, Pair, Brighten, Say, Lookup, Collect, AsScores, SplitRows, Faulty)
