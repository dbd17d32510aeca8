// The reader of .synth recipes, which also renders for `midad synth`.
#include <deque>
#include <midad/document.hpp>
#include <midad/io.hpp>
#include <midad/json.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>

#include "lib/files/files.hpp"
#include "lib/image_io/image_file.hpp"
#include "synth/compositing.hpp"
#include "synth/page.hpp"

namespace midad::synth {
namespace {

/// A recipe with its corpus and fonts. The index determines a line's text, and the variation its appearance.
class Generator {
 public:
  Generator(Recipe recipe, const std::filesystem::path& directory)
      : recipe_(std::move(recipe)),
        text_sampler_(recipe_, directory),
        fonts_(recipe_.fonts, directory, text_sampler_.get_alphabet()) {
    text_sampler_.restrict_alphabet([this](char32_t letter) { return fonts_.has_glyph(letter); });
  }

  const Recipe& get_recipe() const { return recipe_; }

  Record make_line(size_t index, std::optional<uint64_t> variation) const {
    Random random = make_random(index);
    const std::u32string text = text_sampler_.sample_line(random);
    Record record;
    record.set("text", utf8(text));
    if (!variation) return record.set("generated", true);
    random = random.fork(*variation);
    return record.set("image", from_mat<Image>(render_image(text, random)));
  }

  Record make_page(size_t index) const {
    Random random = make_random(index);
    const RenderedPage page = render_page(recipe_, text_sampler_, fonts_, random);
    std::string text;
    std::vector<InputLine> lines;
    for (const auto& [line, words] : page.lines) {
      InputLine& labelled_line = lines.emplace_back();
      labelled_line.baseline = line.baseline;
      labelled_line.text = utf8(words);
      labelled_line.geometry = line;
      text += utf8(words) + "\n";
    }
    return Record().set("image", from_mat<Image>(page.pixels)).set("text", text).set("lines", lines);
  }

 private:
  /// Retries with another style when the rendered line exceeds the size limit.
  cv::Mat1b render_image(const std::u32string& text, Random& random, int retry_count = 8) const {
    const WriterStyle style(recipe_, fonts_, text, random);
    const std::optional<RenderedLine> ink = render_line(fonts_, style, text, text_sampler_.is_rtl(), random);
    if (!ink && retry_count == 0) throw Error("the rendered line exceeds the size limit", MIDAD_LIMIT_EXCEEDED);
    if (!ink) return render_image(text, random, retry_count - 1);
    return random.chance(recipe_.scene) ? render_in_scene(*ink, style, random)
                                        : render_on_paper(*ink, style, recipe_, random);
  }

  Random make_random(size_t index) const { return Random(static_cast<uint64_t>(recipe_.seed)).fork(index); }

  Recipe recipe_;
  TextSampler text_sampler_;
  FontSet fonts_;
};

class Synth {
 public:
  static constexpr auto name = "synth";
  static constexpr auto summary =
      "Renders labelled lines from a corpus and fonts. The parameters are the keys of a .synth recipe.";
  static constexpr uint32_t flags = MIDAD_READER;
  using Extensions = ExtensionList<ReaderExtension>;

  void declare(Params& p) { recipe_.declare(p); }
  void prepare() {
    if (!recipe_.corpus.empty()) generators_.emplace_back(recipe_, std::filesystem::path());
  }

  bool open(const OpenRequest& request) {
    if (!request.directory.empty() || get_extension(request.path) != ".synth") return false;
    load_recipe(request.path);
    return true;
  }

  std::optional<PageEntry> next() {
    if (next_index_ == count_) return std::nullopt;
    const size_t index = next_index_++;
    PageEntry entry;
    entry.source = path_;
    entry.page_number = static_cast<int>(index + 1);
    entry.set(&PageEntry::done_fraction, static_cast<double>(index) / static_cast<double>(count_));
    entry.unknown_fields.set("index", index).set("recipe", generator_index_);
    return entry;
  }

  Value operator()(const Value& entry, const Value& options) const {
    const Generator& generator = get_generator(entry["recipe"] ? entry["recipe"].as<size_t>() : 0);
    const auto index = entry["index"].as<size_t>();
    std::optional<uint64_t> variation;
    if (!options["training"].flag()) variation = options["variation"] ? options["variation"].as<uint64_t>() : 0;
    const Record item = generator.get_recipe().renders_pages || options["whole_pages"].flag()
                            ? generator.make_page(index)
                            : generator.make_line(index, variation);

    const Value sample = item;
    if (options["files"].flag())
      return Record()
          .set(".gt.txt", sample["text"])
          .set(".png", Value::from_bytes(encode_png(view(item.get<Image>("image")))));
    return Record().set("scan", sample["image"]).set("lines", std::vector<Value>{sample});
  }

 private:
  void load_recipe(std::string_view path) {
    path_ = path;
    next_index_ = count_ = 0;
    Recipe recipe;
    Params params;
    recipe.declare(params);
    const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 2; };
    params.assign(from_json(Json::parse(read_bytes(path_), is_shallow, true, true)));
    const std::lock_guard lock(mutex_);
    generators_.emplace_back(recipe, std::filesystem::path(path_).parent_path());
    generator_index_ = generators_.size() - 1;
    count_ = static_cast<size_t>(recipe.count);
  }

  const Generator& get_generator(size_t generator_index) const {
    const std::lock_guard lock(mutex_);
    return generators_.at(generator_index);
  }

  Recipe recipe_;
  mutable std::mutex mutex_;
  std::deque<Generator> generators_;  ///< Never removed, since training renders from them in every epoch.
  std::string path_;
  size_t generator_index_ = 0, next_index_ = 0, count_ = 0;
};

}  // namespace

MIDAD_PLUGIN(Synth)

}  // namespace midad::synth
