// Networks that assign one class to an input.
#include <midad/extensions.hpp>
#include <midad/plugin.hpp>

#include "lib/classification/ranking.hpp"
#include "lib/nn/model/model.hpp"
#include "lib/nn/onnx/export.hpp"

namespace midad::neural {
namespace {

/// `Source` converts the stage's input to the network's.
template <class Source>
class Classifier : public Source {
 public:
  using Item = typename Source::Item;
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

  Classifier() { Source::set_defaults(model_); }
  void declare(Params& p) {
    Source::declare(p);
    model_.declare(p);
  }
  void prepare() {
    model_.input_shape = this->get_shape();
    model_.validate_layers();
  }

  Batch<Reading> operator()(const Batch<Item>& items) const {
    std::vector<Size> widths(items.size());
    std::ranges::transform(items, widths.begin(), Source::get_width);
    Batch<Reading> readings(items.size());
    model_.infer(
        widths, [&](size_t i) { return Source::make_input(items[i], model_.input_shape); },
        [&](size_t i, const Logits& logits) {
          const std::vector<float> log_probabilities = compute_class_log_probabilities(logits);
          std::vector<double> scores(log_probabilities.size());
          std::ranges::transform(log_probabilities, scores.begin(),
                                 [](float log_probability) { return std::exp(log_probability); });
          readings[i] = rank_classes(model_.get_symbols(), scores);
        });
    return readings;
  }

  void fit(const Samples<Item>& training, const Samples<Item>& validation, const Training& run) {
    std::vector<std::string> labels(training.size());
    for (size_t i = 0; i < labels.size(); ++i) labels[i] = training.label(i);
    for (const std::string& symbol : model_.get_symbols()) {
      if (std::ranges::find(labels, symbol) != labels.end()) continue;
      throw Error("the data has no sample of \"" + symbol +
                  "\", which the network would forget. Fine-tune on all classes, or use knn or fuzzy_artmap");
    }
    if (!model_.is_trained()) model_.input_shape.channel_count = Source::get_channel_count(training.input(0));
    model_.add_symbols(labels);
    model_.fit(classification_objective, make_examples(training), make_examples(validation), run);
  }

  void save(State& state) const {
    state.set("classes", model_.get_symbols()).set("channels", model_.input_shape.channel_count);
    model_.save(state);
  }
  void load(const State& state) {
    model_.input_shape.channel_count = std::max(1, state.get<int>("channels"));
    model_.load(state.get<std::vector<std::string>>("classes"), state);
  }

  using Extensions = ExtensionList<ExporterExtension>;
  Value export_model(std::string_view format) const {
    if (format != "onnx") return {};
    std::string classes;
    for (const std::string& symbol : model_.get_symbols()) classes += symbol + "\n";
    return Value::from_bytes(
        export_onnx(model_.load_network().get_graph(), OnnxOutput::logits, {{"classes", classes}}));
  }

 private:
  Examples make_examples(const Samples<Item>& samples) const {
    Examples examples{{}, [&](size_t sample_index, uint32_t epoch) {
                        return Source::make_input(samples.input(sample_index, epoch), model_.input_shape);
                      }};
    for (size_t i = 0; i < samples.size(); ++i) examples.targets.push_back({i, {model_.find_label(samples.label(i))}});
    return examples;
  }

  Model model_{0};
};

struct FeatureSource {
  static constexpr auto name = "mlp";
  static constexpr auto summary = "A multi-layer perceptron on features.";
  using Item = Features;

  static void set_defaults(Model& model) {
    model.layers = std::vector<Value>{"batch_norm", Record().set("type", "linear").set("units", 256), "relu",
                                      Record().set("type", "dropout").set("rate", 0.2), "linear"};
    model.settings.batch_size = 64;
    model.settings.optimizer.learning_rate = 0.003;
  }
  static void declare(Params&) {}
  static Shape get_shape() { return {}; }
  static Size get_width(const Features&) { return 1; }
  static Size get_channel_count(const Features& features) { return std::ssize(features); }
  static Input make_input(const Features& features, Shape shape) {
    check_feature_count(features.size(), static_cast<size_t>(shape.channel_count));
    return {1, {features.begin(), features.end()}};
  }
};

struct ImageSource {
  static constexpr auto name = "image_network";
  static constexpr auto summary =
      "Classifies an image with a declared network, whose outputs are averaged along the width.";
  using Item = Image;
  int height = 32;

  static void set_defaults(Model& model) { model.settings.batch_size = 32; }
  void declare(Params& p) { p.add("height", height, "Height of the input images.").range(1, 256); }
  Shape get_shape() const { return {height, 1}; }
  static Size get_width(const Image& image) { return image.width(); }
  static Size get_channel_count(const Image&) { return 1; }
  static Input make_input(const Image& image, Shape shape) { return make_image_input(image, shape.height); }
};

}  // namespace

MIDAD_PLUGIN(Classifier<FeatureSource>, Classifier<ImageSource>)

}  // namespace midad::neural
