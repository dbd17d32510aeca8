#include "lib/nn/model/recognizer.hpp"

#include <format>
#include <set>

#include "lib/nn/onnx/export.hpp"
#include "lib/nn/training/distillation.hpp"
#include "lib/text/bidi.hpp"

namespace midad::neural {
namespace {

/// Erases strips up to half as wide as the line is high, about `fraction` of the columns in all.
void mask_columns(Input& input, Size height, double fraction, Random random) {
  const double max_width = static_cast<double>(height) / 2;
  const double expected_count = fraction * static_cast<double>(input.width) / (max_width / 2);
  for (auto count = static_cast<int>(expected_count + random.uniform()); count > 0; --count) {
    const auto first = static_cast<Size>(random.below(static_cast<size_t>(input.width)));
    const Size width = std::min(static_cast<Size>(random.uniform(0, max_width)), input.width - first);
    std::fill_n(input.values.begin() + first * height, width * height, 0.0F);
  }
}

}  // namespace

void RecognizerSettings::declare(Params& p) {
  p.add("height", height, "Height of the input lines.").range(1, 256);
  p.add("direction", direction,
        "Base direction of the text. `auto` follows most of the labels' letters; with `ltr`, a line of mostly "
        "right-to-left letters still runs from the right.",
        {"ltr", "rtl", "auto"});
  p.add("shortcut", training.auxiliary_loss_weight,
        "Weight of a second CTC loss, on the convolutions' output. It speeds up training from scratch.")
      .range(0, 1)
      .tunable();
  declare_training(p);
}

void RecognizerSettings::declare_training(Params& p) {
  training.declare(p);
  p.add("distill", distillation_weight,
        "With --teacher, the weight of the teacher's per-frame scores, relative to the text.")
      .range(0, 100)
      .per_training();
  p.add("replay", training.replay_ratio,
        "In fine-tuning, the number of the model's stored general lines that is added for each training line.")
      .range(0, 4)
      .per_training();
  p.add("masking", masking_fraction, "In `midad adapt`, the fraction of a training line's columns that is erased.")
      .range(0, 0.5)
      .per_training();
  p.add("anchor", anchor_fraction,
        "In `midad adapt`, the fraction of the way back to the initial weights after each round.")
      .range(0, 1)
      .per_training();
}

void Recognizer::configure(const RecognizerSettings& settings, const Value& layers) {
  settings_ = settings;
  model_.layers = layers;
  model_.settings = settings.training;
  model_.input_shape = {settings.height, 1};
  model_.validate_layers();
}

void Recognizer::import_graph(const RecognizerSettings& settings, Graph graph, const std::vector<std::string>& symbols,
                              Size min_input_width, float padding_value) {
  settings_ = settings;
  model_.settings = settings.training;
  model_.import_graph(std::move(graph), symbols, min_input_width, padding_value);
  alphabet_ = symbols;
  is_rtl_ = settings.direction == Direction::rtl;
}

Batch<Scores> Recognizer::score_lines(std::span<const Image> lines) const {
  const int class_count = static_cast<int>(alphabet_.size()) + 1, height = settings_.height;
  Batch<Scores> results(lines.size(), {{class_count, 0}, alphabet_, is_rtl_});
  std::vector<size_t> indices;
  std::vector<Image> images;
  std::vector<Size> widths;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (std::ranges::adjacent_find(lines[i], std::not_equal_to()) == lines[i].end()) continue;
    indices.push_back(i);
    widths.push_back(images.emplace_back(resize_line(lines[i])).width());
  }
  model_.infer(
      widths, [&](size_t i) { return make_image_input(images[i], height); },
      [&](size_t i, const Logits& logits) {
        const Image& line = images[i];
        const Size padded_width = std::max<Size>(line.width(), model_.get_min_input_width());
        Grid<float> frames(class_count, static_cast<int>(logits.frame_count));
        kernels::compute_log_softmax(logits.values, frames.data(), logits.frame_count, class_count);
        frames.set_to_page(line.to_page().after(
            {{static_cast<double>(padded_width) / frames.height(), 0, 0, 0, static_cast<double>(height), 0}}));
        results[indices[i]].log_probabilities = frames;
      });
  return results;
}

std::u32string Recognizer::to_visual_order(std::string_view text) const {
  const std::u32string points = code_points(text);
  const bool has_letters = std::ranges::any_of(points, is_letter);
  return to_visual(points,
                   is_rtl_ || (has_letters ? is_mostly_right_to_left({std::string(text)}) : has_mostly_rtl_labels_));
}

Labels Recognizer::encode_text(std::string_view text) const {
  Labels labels;
  for (const char32_t letter : to_visual_order(text)) labels.push_back(model_.find_label(utf8({&letter, 1})));
  return labels;
}

void Recognizer::extend_alphabet(const std::vector<std::string>& texts) {
  std::set<char32_t> letters;
  for (const std::string& text : texts) letters.insert_range(to_visual_order(text));
  std::vector<std::string> symbols;
  std::ranges::transform(letters, std::back_inserter(symbols), [](char32_t letter) { return utf8({&letter, 1}); });
  model_.add_symbols(symbols);
  alphabet_ = model_.get_symbols();
}

void Recognizer::fit(const Samples<Image>& training, const Samples<Image>& validation, const TrainingRun& run) {
  std::vector<std::string> texts(training.size());
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = training.label(i);
  has_mostly_rtl_labels_ = is_mostly_right_to_left(texts);
  if (!model_.is_trained()) {
    is_rtl_ =
        settings_.direction == Direction::automatic ? has_mostly_rtl_labels_ : settings_.direction == Direction::rtl;
  }
  if (!anchor_weights_) extend_alphabet(texts);
  Examples examples = make_examples(training);
  drop_overlong_targets(examples, training);
  const Network network = model_.make_network();
  examples.make_input = [&](size_t sample_index, uint32_t epoch) {
    const Image line = training.input(sample_index, epoch);
    Input input = make_input(line);
    if (run.query_teacher && settings_.distillation_weight > 0)
      input.targets = make_teacher_targets(line, network.get_frame_count(input.width), run);
    if (anchor_weights_)
      mask_columns(input, settings_.height, settings_.masking_fraction,
                   run.random.fork(4).fork(sample_index).fork(epoch));
    return input;
  };
  // Further epochs on the same pseudo-labels would only memorise their errors.
  constexpr int epochs_per_adaptation_round = 4;
  if (anchor_weights_ && settings_.training.epoch_count == 0) model_.settings.epoch_count = epochs_per_adaptation_round;
  model_.fit(ctc_objective, std::move(examples), make_examples(validation), run,
             make_replay_examples(run.random.fork(6)));
  if (anchor_weights_) model_.interpolate_weights(anchor_weights_, settings_.anchor_fraction);
}

Examples Recognizer::make_examples(const Samples<Image>& samples) const {
  Examples examples{
      {}, [&](size_t sample_index, uint32_t epoch) { return make_input(samples.input(sample_index, epoch)); }};
  for (size_t i = 0; i < samples.size(); ++i) examples.targets.push_back({i, encode_text(samples.label(i))});
  return examples;
}

Examples Recognizer::make_replay_examples(const Random& random) const {
  Examples examples{{}, [this, random](size_t index, uint32_t step) {
                      return make_image_input(replay_lines_.make_image(index, random.fork(index).fork(step)),
                                              settings_.height);
                    }};
  for (const std::string& label : replay_lines_.get_labels())
    examples.targets.push_back({examples.targets.size(), encode_text(label)});
  return examples;
}

std::vector<float> Recognizer::make_teacher_targets(const Image& line, Size frame_count, const TrainingRun& run) const {
  const Value scores = run.query_teacher(std::vector<Value>{line});
  if (scores.is_error())
    throw Error(std::format("the teacher's {}. Set \"distill\" to 0 to learn only from its texts", scores.text()));
  return make_soft_targets(
      Scores(scores), frame_count, model_.get_class_count(),
      [&](const std::string& letter) { return model_.find_label(letter); }, settings_.distillation_weight);
}

void Recognizer::drop_overlong_targets(Examples& examples, const Samples<Image>& samples) const {
  const Network network = model_.make_network();
  const size_t skipped_count = std::erase_if(examples.targets, [&](const Examples::Target& target) {
    // A generated line has another width in each epoch, and the loss ignores one that is too narrow.
    if (samples.truth(target.sample_index)["generated"]) return false;
    const Size required_count = count_required_frames(target.labels),
               frame_count = network.get_frame_count(resize_line(samples.input(target.sample_index)).width());
    if (required_count > frame_count) {
      log(std::format("midad: {}: skipped: its label needs {} frames, but the image yields {} CTC frames",
                      samples.name(target.sample_index), required_count, frame_count));
    }
    return required_count > frame_count;
  });
  if (skipped_count > 0) log(std::format("Skipped {} with a label too long for the line.", skipped_count));
}

void Recognizer::save(State& state) const {
  state.set("alphabet", alphabet_).set("direction", is_rtl_ ? "rtl" : "ltr");
  if (replay_lines_.get_stored()) state.set("replay", replay_lines_.get_stored());
  model_.save(state);
}

void Recognizer::load(const State& state) {
  alphabet_ = state.get<Value>("alphabet");
  is_rtl_ = state.get<std::string>("direction") == "rtl";
  if (const Value replay = Value(state)["replay"]) replay_lines_ = {replay, settings_.height};
  model_.load(alphabet_.as<std::vector<std::string>>(), state);
}

Value Recognizer::export_model(std::string_view format) const {
  if (format != "onnx") return {};
  return Value::from_bytes(
      export_onnx(model_.load_network().get_graph(), OnnxOutput::log_probabilities,
                  {{"alphabet", std::ranges::fold_left(model_.get_symbols(), std::string(), std::plus())},
                   {"direction", is_rtl_ ? "rtl" : "ltr"}}));
}

bool Recognizer::convert(const Conversion& conversion) {
  return model_.convert(conversion, [&](const Value& line) { return make_input(Image(line)); });
}

}  // namespace midad::neural
