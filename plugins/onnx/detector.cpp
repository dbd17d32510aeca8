// A text detector from an ONNX file, by differentiable binarisation (DB; Liao et al., 2020).
#include <list>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/nn/model/model.hpp"
#include "lib/nn/onnx/import.hpp"
#include "onnx/model_file.hpp"

namespace midad::onnx {
namespace {

using namespace neural;

/// The sides of the network's input are multiples of its largest stride.
constexpr int size_step = 32;

/// `corners` are those of a rectangle, in order. The longer side is the line, unless the box is nearly square.
Line make_line(const std::array<Point, 4>& corners) {
  constexpr double ascent_fraction = 0.72, max_upright_aspect = 2;
  const auto get_side = [&](size_t i) {
    return Point{corners[(i + 1) % 4].x - corners[i].x, corners[(i + 1) % 4].y - corners[i].y};
  };
  const auto get_length = [&](size_t i) { return std::hypot(get_side(i).x, get_side(i).y); };
  // The corners are clockwise, so the top side is the one that points most to the right.
  size_t top =
      std::ranges::max(std::array<size_t, 4>{0, 1, 2, 3}, {}, [&](size_t i) { return get_side(i).x / get_length(i); });
  if (get_length((top + 1) % 4) > max_upright_aspect * get_length(top)) top = (top + 1) % 4;
  Line line;
  for (size_t i = 0; i < 4; ++i) line.polygon.push_back(corners[(top + i) % 4]);
  for (const auto& [upper, lower] : {std::pair(line.polygon[0], line.polygon[3]), {line.polygon[1], line.polygon[2]}})
    line.baseline.push_back(
        {std::lerp(upper.x, lower.x, ascent_fraction), std::lerp(upper.y, lower.y, ascent_fraction)});
  const double height = get_length((top + 1) % 4);
  line.above = ascent_fraction * height;
  line.below = height - line.above;
  return line;
}

class OnnxDetector {
 public:
  static constexpr auto name = "onnx_detector";
  static constexpr auto summary = "Finds a page's lines with a DB text detector in an ONNX file, such as PP-OCR's.";
  using Extensions = ExtensionList<ModelFileExtension>;

  void declare(Params& p) {
    p.add("model", file_, "The ONNX file, or hf://OWNER/NAME/FILE. It gives each pixel's probability of text.");
    p.add("black", black_, "The input's value for black.");
    p.add("white", white_, "The input's value for white.");
    p.add("min_side", min_side_, "A page whose shorter side has fewer pixels is enlarged.")
        .range(size_step, 4096)
        .tunable();
    p.add("max_side", max_side_, "A page whose longer side has more pixels is reduced.")
        .range(size_step, 4096)
        .tunable();
    p.add("threshold", threshold_, "The probability above which a pixel is text.").range(0, 1).tunable();
    p.add("line_threshold", line_threshold_, "The minimum mean probability of a line.").range(0, 1).tunable();
    p.add("expansion", expansion_, "A line's box grows by this times its area over its perimeter.")
        .range(0, 10)
        .tunable();
  }

  void prepare() {
    if (!file_) throw Error("set \"model\" to an ONNX file");
    model_ = parse_onnx(file_.content());
    const Integers& shape = model_.input_shape;
    if (shape.size() != 4 || shape[1] < 1 || shape[1] > 4 || shape[2] > 0 || shape[3] > 0)
      throw Error("the model's input must be [batch, channels, height, width], with a dynamic height and width");
    get_network(size_step);
  }

  std::vector<Line> operator()(const Image& page) const {
    const auto [short_side, long_side] = std::minmax({page.width(), page.height()});
    const double scale = std::min(std::max(1.0, 1.0 * min_side_ / short_side), 1.0 * max_side_ / long_side);
    const auto scale_side = [&](int side) { return std::max(1, cvRound(side * scale / size_step)) * size_step; };
    Image scaled(scale_side(page.width()), scale_side(page.height()));
    cv::Mat pixels = view(scaled);
    cv::resize(view(page), pixels, pixels.size(), 0, 0, scale < 0.75 ? cv::INTER_AREA : cv::INTER_LINEAR);

    const Input input = make_image_input(scaled, scaled.height());
    const Activations output = get_network(scaled.height())->infer({&input, 1});
    if (output.get_column_count() != input.width) throw Error("the model's output must have the width of its input");
    const cv::Mat1f probabilities = cv::Mat1f(scaled.width(), scaled.height(), output.data).t();
    return find_lines(probabilities, page.to_page().after({{1.0 * page.width() / scaled.width(), 0, 0, 0,
                                                            1.0 * page.height() / scaled.height(), 0}}));
  }

 private:
  /// A graph has a static height. The networks of the latest heights are cached.
  std::shared_ptr<const Network> get_network(int height) const {
    constexpr size_t max_cache_size = 4;
    {
      const std::lock_guard lock(mutex_);
      for (const auto& network : networks_) {
        if (network->get_graph().nodes[0].shape.height == height) return network;
      }
    }
    // The lock is not held here, since compiling runs parallel loops.
    auto [graph, shape, width_axis] = import_onnx(model_, {.shape = {1, model_.input_shape[1], height, -1},
                                                           .width_axis = 3,
                                                           .repeats_channel = true,
                                                           .scale = static_cast<float>(black_ - white_),
                                                           .shift = static_cast<float>(white_)});
    if (shape != Integers{1, 1, height, 1} || width_axis != 3)
      throw Error("the model's output must be [batch, 1, height, width]");
    auto network = std::make_shared<Network>(std::move(graph));
    network->compile_for_inference({});
    const std::lock_guard lock(mutex_);
    if (networks_.size() == max_cache_size) networks_.pop_back();
    return networks_.emplace_front(std::move(network));
  }

  std::vector<Line> find_lines(const cv::Mat1f& probabilities, const Affine& to_page) const {
    constexpr float min_side = 3;
    cv::Mat1b mask = probabilities > threshold_;
    cv::dilate(mask, mask, cv::Mat::ones(2, 2, CV_8U));
    std::vector<std::vector<cv::Point>> contours;
    cv::findContours(mask, contours, cv::RETR_EXTERNAL, cv::CHAIN_APPROX_SIMPLE);
    std::vector<Line> lines;
    for (const auto& contour : contours) {
      cv::RotatedRect box = cv::minAreaRect(contour);
      if (std::min(box.size.width, box.size.height) < min_side) continue;
      const cv::Rect bounds = cv::boundingRect(contour);
      cv::Mat1b interior = cv::Mat1b::zeros(bounds.size());
      cv::fillPoly(interior, std::vector<std::vector<cv::Point>>{contour}, 1, cv::LINE_8, 0, -bounds.tl());
      if (cv::mean(probabilities(bounds), interior)[0] < line_threshold_) continue;
      const auto growth = static_cast<float>(expansion_ * box.size.area() / (box.size.width + box.size.height));
      box.size += cv::Size2f(growth, growth);
      std::array<cv::Point2f, 4> points;
      box.points(points.data());
      std::array<Point, 4> corners;
      std::ranges::transform(points, corners.begin(), [&](cv::Point2f point) { return to_page({point.x, point.y}); });
      lines.push_back(make_line(corners));
    }
    return lines;
  }

  File file_;
  double black_ = -1, white_ = 1, threshold_ = 0.3, line_threshold_ = 0.5, expansion_ = 1.6;
  int min_side_ = 736, max_side_ = 1600;
  OnnxModel model_;
  mutable std::mutex mutex_;
  mutable std::list<std::shared_ptr<const Network>> networks_;
};

}  // namespace

MIDAD_PLUGIN(OnnxDetector)

}  // namespace midad::onnx
