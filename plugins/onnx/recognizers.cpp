// CTC recognisers from ONNX files.
#include <format>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>

#include "lib/nn/backends/cpu/simd/activations.hpp"
#include "onnx/line_model.hpp"
#include "onnx/model_file.hpp"
#include "onnx/session.hpp"

namespace midad::onnx {
namespace {

class OnnxRecognizer {
 public:
  static constexpr auto name = "onnx";
  static constexpr auto summary = "Scores each frame of a line with a CTC network in an ONNX file.";
  using Extensions = ExtensionList<InspectorExtension, ModelFileExtension>;

  void declare(Params& p) {
    model_.declare(p);
    p.add("provider", provider_, "Where the model runs. `cuda` needs a GPU build of ONNX Runtime.", {"cpu", "cuda"})
        .tunable();
  }

  void prepare() {
    if (provider_ == Provider::cuda) return open_runtime();
    try {
      model_.import_network(recognizer_, {});
      alphabet_ = recognizer_.get_alphabet();
    } catch (const neural::UnsupportedOnnx& error) {
      if (const Value failure = catching([&] { open_runtime(); }))
        throw Error(std::format("{}. ONNX Runtime cannot run the model either: {}", error.what(), failure.text()));
      log(std::format("{}: {}. ONNX Runtime runs the model instead.", model_.file.name, error.what()));
    }
  }

  Batch<Scores> operator()(const Batch<Image>& lines) const {
    if (!session_) return recognizer_.score_lines(lines);
    Batch<Scores> results(lines.size(), {{1, 0}, alphabet_, model_.direction == Direction::rtl});
    parallel_for(lines.size(), [&](size_t i) { results[i].log_probabilities = score_in_runtime(lines[i]); });
    return results;
  }

  Value get_alphabet() const { return alphabet_; }

 private:
  enum class Provider { cpu, cuda };

  void open_runtime() {
    session_ = open_session(model_.get_content(), provider_ == Provider::cuda);
    model_.read_interface(session_->get_input_shape(), [&](const char* key) { return session_->get_metadata(key); });
    alphabet_ = model_.symbols;
  }

  Grid<float> score_in_runtime(const Image& line) const {
    const Image scaled = model_.resize_line(line);
    const int width = std::max(scaled.width(), model_.min_width), height = model_.height;
    cv::Mat1f plane = cv::Mat1f::zeros(height, width), input;
    view(scaled).convertTo(plane.colRange(0, scaled.width()), CV_32F, (model_.white - model_.black) / 255,
                           model_.black);
    cv::repeat(plane, model_.channel_count, 1, input);

    Grid<float> frames =
        session_->run({input[0], input.total()}, std::array<int64_t, 4>{1, model_.channel_count, height, width});
    const int class_count = frames.width();
    model_.check_class_count(static_cast<size_t>(class_count));
    for (int frame = 0; model_.blank_index == LineModel::BlankIndex::last && frame < frames.height(); ++frame)
      std::rotate(frames.row(frame), frames.row(frame) + class_count - 1, frames.row(frame) + class_count);
    if (model_.output_kind == LineModel::OutputKind::probabilities)
      kernels::apply_activation({ActivationType::log}, frames.data(), std::ssize(frames), frames.data());
    kernels::compute_log_softmax(frames.data(), frames.data(), frames.height(), class_count);
    frames.set_to_page(
        scaled.to_page().after({{1.0 * width / std::max(frames.height(), 1), 0, 0, 0, 1.0 * height, 0}}));
    return frames;
  }

  LineModel model_;
  Provider provider_ = Provider::cpu;
  neural::Recognizer recognizer_;
  std::unique_ptr<Session> session_;  ///< Null if the engine runs the model.
  Value alphabet_;
};

class OnnxNetwork {
 public:
  static constexpr auto name = "onnx_network";
  static constexpr auto summary =
      "Fine-tunes a CTC network from an ONNX file, and scores each frame of a line with it.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;
  using Extensions = ExtensionList<AdaptationExtension, ExporterExtension, InspectorExtension, ModelFileExtension>;

  OnnxNetwork() { settings_.training.optimizer.learning_rate = 0.0002; }
  void declare(Params& p) {
    model_.declare(p);
    settings_.declare_training(p);
  }
  void prepare() { model_.import_network(recognizer_, settings_); }

  Batch<Scores> operator()(const Batch<Image>& lines) const { return recognizer_.score_lines(lines); }

  void fit(const Samples<Image>& training, const Samples<Image>& validation, const Training& run) {
    recognizer_.fit(training, validation, run);
  }
  void save(State& state) const { recognizer_.save(state); }
  void load(const State& state) { recognizer_.load(state); }

  void begin_adaptation() { recognizer_.begin_adaptation(); }
  Value export_model(std::string_view format) const { return recognizer_.export_model(format); }
  bool convert(const Conversion& conversion) { return recognizer_.convert(conversion); }
  Value get_alphabet() const { return recognizer_.get_alphabet(); }

 private:
  LineModel model_;
  neural::RecognizerSettings settings_;
  neural::Recognizer recognizer_;
};

}  // namespace

MIDAD_PLUGIN(OnnxRecognizer, OnnxNetwork)

}  // namespace midad::onnx
