// Line detection with a small convolutional network.
#include <midad/extensions.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>

#include <opencv2/imgproc.hpp>

#include "lib/geometry/crop.hpp"
#include "lib/geometry/revision.hpp"
#include "lib/geometry/strip.hpp"
#include "lib/geometry/tracing.hpp"
#include "lib/nn/onnx/export.hpp"
#include "neural/detector_targets.hpp"
#include "neural/multiscale_detection.hpp"

namespace midad::neural {
namespace {

const cv::Size crop_size{256, 160};
constexpr size_t crops_per_page = 16;
constexpr int min_page_height = 500;

/// Returns 0 unless another orientation has clearly more text cells.
int find_quarter_turns(const DetectorOutput& output) {
  constexpr double min_cell_count = 60;
  const auto counts = output.count_text_cells();
  const auto maximum = std::ranges::max_element(counts);
  return *maximum > 1.5 * counts[0] + min_cell_count ? static_cast<int>(maximum - counts.begin()) : 0;
}

class LineDetector {
 public:
  static constexpr auto name = "line_detector";
  static constexpr auto summary =
      "Detects the baselines and heights of a page's lines with a declared network, which is trained on ALTO or PAGE "
      "files.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;
  using Extensions = ExtensionList<ExporterExtension>;

  void declare(Params& p) {
    p.add("layers", layers_, "Convolutions and pooling. A last convolution, for the outputs, is added.");
    p.add("threshold", threshold_, "The minimum mean strength of a baseline; lower finds more lines.")
        .range(0.05, 0.95)
        .tunable();
    p.add("turn", detects_orientation_, "Also detect text that is sideways or upside down.").tunable();
    p.add("multiscale", is_multiscale_,
          "Detect each line at its own scale and orientation, instead of one of each for the page.");
    settings_.declare(p);
  }
  void prepare() {
    auto layers = layers_.as<std::vector<Value>>();
    layers.push_back(Record().set("type", "conv").set("filters", int{channel_count}).set("size", 1));
    layers_ = layers;
    const Network outline(make_architecture(crop_size.height));
    const cv::Size cells(static_cast<int>(outline.get_frame_count(crop_size.width)),
                         static_cast<int>(outline.get_output_shape().height));
    cell_ = {crop_size.width / cells.width, crop_size.height / cells.height};
    if (cell_.width * cells.width != crop_size.width || cell_.height * cells.height != crop_size.height ||
        margin % cell_.width + margin % cell_.height != 0)
      throw Error("\"layers\" must reduce each side of the image by exactly 1, 2, 4, 8 or 16");
  }

  std::vector<Line> operator()(const Image& page) const {
    const double height = estimate_line_height(page);
    if (height == 0) return {};
    const std::optional<Line> crop = detect_single_line(page);
    if (!is_multiscale_) return crop ? std::vector{*crop} : detect_at_one_scale(page, height);
    // In a large image, the one row of ink may be a dark background beside the paper.
    if (crop && page.height() < min_page_height) return {*crop};
    const auto predict_contrast_map = [this](const cv::Mat1b& levels) {
      return predict(levels, contrast_map_zero, contrast_map_range);
    };
    std::vector<Line> lines =
        detect_lines_multiscale(page, height, {threshold_, detects_orientation_}, predict_contrast_map);
    if (crop && lines.size() < 3) lines = {*crop};
    return lines;
  }

  void fit(const Samples<Image>& training, const Samples<Image>& validation, const Training& run) {
    const std::vector<TrainingPage> pages = load_pages(training), validation_pages = load_pages(validation);
    const Random random = run.random().fork(name[0]);
    const Value best = train_network({make_architecture(crop_size.height), detection, make_examples(pages, random),
                                      make_examples(validation_pages, Random(0)), weights_},
                                     settings_, run);
    if (best) weights_ = best;
  }

  Value export_model(std::string_view format) const {
    if (format != "onnx") return {};
    Network network(make_architecture(crop_size.height));
    network.load_weights(weights_);
    return Value::from_bytes(export_onnx(network.get_graph(), OnnxOutput::logits));
  }

  void save(State& state) const { state.set("weights", weights_); }
  void load(const State& state) {
    weights_ = state.get<Value>("weights");
    if (!weights_) throw Error("the stored network is empty");
    Network(make_architecture(crop_size.height)).compile_for_inference(weights_);
  }

 private:
  /// The page is processed in horizontal bands that overlap by `margin`.
  static constexpr int margin = 16, max_band_height = 512, max_band_area = 1 << 20;

  Architecture make_architecture(int height) const { return {layers_, {height, 1}, channel_count}; }

  static std::vector<TrainingPage> load_pages(const Samples<Image>& samples) {
    std::vector<TrainingPage> pages(samples.size());
    parallel_for(pages.size(), [&](size_t i) {
      const Value truth = samples.truth(i);
      if (!truth["lines"])
        throw Error(samples.name(i) + " has no ALTO or PAGE file, or the pipeline lacks \"input\": \"page\"");
      std::vector<Line> lines;
      for (const Value& line : truth["lines"].items()) {
        if (line["geometry"]) lines.emplace_back(line["geometry"]);
      }
      if (!lines.empty()) pages[i] = TrainingPage(samples.input(i), std::move(lines));
    });
    std::erase_if(pages, [](const TrainingPage& page) { return page.lines.empty(); });
    return pages;
  }

  Examples make_examples(const std::vector<TrainingPage>& pages, Random random) const {
    Examples examples{{}, [&pages, random, this](size_t sample, uint32_t epoch) {
                        return pages[sample / crops_per_page].sample_crop(crop_size, cell_,
                                                                          random.fork(sample).fork(epoch));
                      }};
    for (size_t i = 0; i < pages.size() * crops_per_page; ++i) examples.targets.push_back({i, {0}});
    return examples;
  }

  /// Each pass refines the orientation and the line height. Most pages need one pass.
  std::vector<Line> detect_at_one_scale(const Image& page, double height) const {
    constexpr int max_pass_count = 4;
    for (int pass = 1, quarter_turns = 0;; ++pass) {
      InkMap map(page, height);
      rotate_counterclockwise(map.levels, map.to_page, quarter_turns);
      const DetectorOutput output = predict(map.levels, InkMap::paper_level, InkMap::ink_range);
      if (const int extra_turns = detects_orientation_ && pass < max_pass_count ? find_quarter_turns(output) : 0;
          extra_turns != 0) {
        quarter_turns = (quarter_turns + extra_turns) % 4;
        continue;
      }
      std::vector<Line> lines = trace_lines(output.baselines, threshold_);
      const double scale_error = lines.empty() ? 1 : compute_median_height(lines) / normalized_line_height;
      if (pass == max_pass_count || (scale_error > 0.75 && scale_error < 1.33))
        return map_lines_to_page(refine_lines(std::move(lines), map.levels), map.levels.size(), map.to_page);
      height *= scale_error;
    }
  }

  std::vector<Line> refine_lines(std::vector<Line> lines, const cv::Mat1b& ink) const {
    split_at_gutters(lines, ink > InkMap::paper_level + 0.25 * InkMap::ink_range);
    if (std::min(ink.rows, ink.cols) < 4 * normalized_line_height) return lines;
    cv::Mat1b half;
    cv::resize(ink, half, {}, 0.5, 0.5, cv::INTER_AREA);
    std::vector<Line> coarse_lines =
        trace_lines(predict(half, InkMap::paper_level, InkMap::ink_range).baselines, threshold_);
    for (Line& line : coarse_lines) line = transform_line(line, {{2, 0, 0, 0, 2, 0}});
    add_headings(lines, coarse_lines);
    return lines;
  }

  /// The columns of a contrast map's `band` that hold ink, with padding, as multiples of `margin`.
  static cv::Range find_inked_columns(const cv::Mat1b& band) {
    constexpr double min_contrast = 0.15 * contrast_map_range;
    cv::Mat1b contrast;
    cv::absdiff(band, contrast_map_zero, contrast);
    const cv::Rect bounds = cv::boundingRect(contrast > min_contrast);
    if (bounds.empty()) return {0, 0};
    return {std::max(bounds.x / margin - 2, 0) * margin, std::min((bounds.br().x / margin + 3) * margin, band.cols)};
  }

  DetectorOutput predict(const cv::Mat1b& ink, double paper_level, double ink_range) const {
    const auto round_up = [](int length) { return (length + margin - 1) / margin * margin; };
    const int height_limit =
        is_multiscale_ ? std::clamp(max_band_area / ink.cols, 128, max_band_height) : max_band_height;
    const int band_count = (ink.rows + height_limit - 1) / height_limit,
              band_height = round_up((ink.rows + band_count - 1) / band_count);
    cv::Mat1b padded;
    cv::copyMakeBorder(ink, padded, margin, band_count * band_height - ink.rows + margin, margin,
                       round_up(ink.cols) - ink.cols + margin, cv::BORDER_CONSTANT, paper_level);
    Network network(make_architecture(band_height + 2 * margin));
    network.compile_for_inference(weights_);

    const cv::Size cells(round_up(ink.cols) / cell_.width, band_count * band_height / cell_.height);
    const auto make_map = [&](double value) { return cv::Mat1f(cells, static_cast<float>(value)); };
    DetectorOutput prediction{
        {cell_, make_map(0), make_map(reference_above), make_map(reference_below)}, cv::Mat1b(cells, 0), make_map(0)};
    parallel_for(static_cast<size_t>(band_count), [&](size_t index) {
      const int top = static_cast<int>(index) * band_height;
      const cv::Mat1b band = padded.rowRange(top, top + band_height + 2 * margin);
      const cv::Range columns = is_multiscale_ ? find_inked_columns(band) : cv::Range(0, band.cols);
      if (columns.empty()) return;
      const Input input = make_network_input(band.colRange(columns), paper_level, ink_range);
      const Activations& output = network.infer({&input, 1});
      for (int x = columns.start / cell_.width; x < (columns.end - 2 * margin) / cell_.width; ++x) {
        const float* cell =
            output.get_column(x + (margin - columns.start) / cell_.width) + margin / cell_.height * channel_count;
        for (int y = top / cell_.height; y < (top + band_height) / cell_.height; ++y, cell += channel_count) {
          const auto decode_height = [&](Channel channel, double reference_height) {
            return static_cast<float>(reference_height) * std::exp(std::clamp(cell[channel], -2.0F, 2.0F));
          };
          prediction.baselines.strength(y, x) = 1 / (1 + std::exp(-cell[on_baseline]));
          prediction.baselines.above(y, x) = decode_height(log_above, reference_above);
          prediction.baselines.below(y, x) = decode_height(log_below, reference_below);
          prediction.classes(y, x) =
              static_cast<uint8_t>(std::max_element(cell + no_text, cell + channel_count) - cell - no_text);
          float odds_sum = 1;
          for (int c = upright_text + 1; c < channel_count; ++c) odds_sum += std::exp(cell[c] - cell[upright_text]);
          prediction.upright_fraction(y, x) = 1 / odds_sum;
        }
      }
    });

    return prediction;
  }

  Value layers_ = std::vector<Value>();
  double threshold_ = 0.5;
  bool detects_orientation_ = true, is_multiscale_ = false;
  TrainingSettings settings_;
  cv::Size cell_;
  Value weights_;
};

}  // namespace

MIDAD_PLUGIN(LineDetector)

}  // namespace midad::neural
