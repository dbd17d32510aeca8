#include "onnx/line_model.hpp"

#include <format>
#include <midad/opencv.hpp>
#include <midad/unicode.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/files/files.hpp"
#include "lib/nn/ops/operators.hpp"

namespace midad::onnx {
namespace {

using namespace neural;

/// Makes the output the logits, with the blank first. A final softmax or log-softmax is removed.
void convert_output_to_logits(Graph& graph, const LineModel& model) {
  const auto append = [&](Node node) { graph.outputs[0] = graph.append(std::move(node)); };
  const Node& output = graph.nodes[graph.outputs[0]];
  const Size class_count = output.shape.size();
  const bool is_probabilities = model.output_kind == LineModel::OutputKind::probabilities;
  if (output.op == OpType::softmax && output.shape.height == 1 && output.activation.is_identity() == is_probabilities) {
    graph.outputs[0] = output.inputs[0];
  } else if (is_probabilities) {
    Node logarithm = make_elementwise(graph, graph.outputs[0], OpType::activation);
    logarithm.activation = {ActivationType::log};
    append(std::move(logarithm));
  }
  if (model.blank_index == LineModel::BlankIndex::last) {
    std::vector<Size> indices(static_cast<size_t>(class_count), class_count - 1);
    std::iota(indices.begin() + 1, indices.end(), 0);
    append(make_gather(graph.outputs[0], std::move(indices), {1, class_count}));
  }
  graph.remove_unused_nodes();
}

}  // namespace

void LineModel::declare(Params& p) {
  p.add("model", file, "The ONNX file, or hf://OWNER/NAME/FILE. Its input is [batch, channels, height, width].");
  p.add("alphabet", alphabet_file,
        "A text file with a symbol on each line. Without it, the model's metadata lists them.");
  p.add("space", has_space, "Whether a space follows the alphabet's symbols.");
  p.add("blank", blank_index, "The blank's index among the classes.", {"first", "last"});
  p.add("height", height, "Height that a line is scaled to, unless the model fixes it.").range(1, 1024);
  p.add("least_width", min_width, "A narrower line is padded with zeros on the right.").range(1, max_width);
  p.add("black", black, "The input's value for black.");
  p.add("white", white, "The input's value for white.");
  p.add("output", output_kind, "The kind of the model's output.", {"logits", "probabilities"});
  p.add("direction", direction, "Base direction of the text, unless the model's metadata has one.", {"ltr", "rtl"});
}

std::string_view LineModel::get_content() const {
  if (!file) throw Error("set \"model\" to an ONNX file");
  return file.content();
}

void LineModel::read_interface(const Integers& input_shape,
                               const std::function<std::string(const char*)>& get_metadata) {
  if (input_shape.size() != 4 || input_shape[1] < 1 || input_shape[1] > 4 || input_shape[2] > 1024 ||
      input_shape[3] > max_width)
    throw Error("the model's input must be [batch, channels, height, width]");
  if (black == white) throw Error(R"("black" and "white" must differ)");
  channel_count = static_cast<int>(input_shape[1]);
  if (input_shape[2] > 0) height = static_cast<int>(input_shape[2]);
  if (input_shape[3] > 0) min_width = fixed_width = static_cast<int>(input_shape[3]);
  if (get_metadata("direction") == "rtl") direction = Direction::rtl;

  // PP-OCR's files list the symbols in the metadata "character", and Midad's exports in "alphabet".
  symbols.clear();
  const std::string symbol_list = alphabet_file ? std::string(alphabet_file.content()) : get_metadata("character");
  for (LineReader lines(alphabet_file ? alphabet_file.name : file.name, symbol_list);
       const auto symbol = lines.next();) {
    if (!symbol->empty()) symbols.push_back(*symbol);
  }
  for (const char32_t letter : code_points(symbols.empty() ? get_metadata("alphabet") : ""))
    symbols.push_back(utf8({&letter, 1}));
  if (symbols.empty()) throw Error("the model does not list its symbols; set \"alphabet\" to a file of them");
  if (has_space) symbols.emplace_back(" ");
}

void LineModel::check_class_count(size_t class_count) const {
  if (class_count == symbols.size() + 1) return;
  throw Error(
      std::format(R"(the model has {} classes, but the alphabet and the blank are {}; check "alphabet" and "space")",
                  class_count, symbols.size() + 1));
}

Image LineModel::resize_line(const Image& line) const {
  const double scaled_width = std::ceil(1.0 * line.width() * height / line.height());
  if (scaled_width > max_width)
    throw Error(std::format("the line would be more than {} pixels wide", max_width), MIDAD_LIMIT_EXCEEDED);
  Image scaled(std::min(static_cast<int>(scaled_width), fixed_width > 0 ? fixed_width : max_width), height);
  cv::Mat pixels = view(scaled);
  cv::resize(view(line), pixels, pixels.size());
  scaled.set_to_page(
      line.to_page().after({{1.0 * line.width() / scaled.width(), 0, 0, 0, 1.0 * line.height() / height, 0}}));
  return scaled;
}

void LineModel::import_network(Recognizer& recognizer, RecognizerSettings settings) {
  OnnxModel model = parse_onnx(get_content());
  read_interface(model.input_shape, [&](const char* key) { return model.metadata[key]; });
  // The engine's input is 0 for white and 1 for black.
  auto [graph, shape, width_axis] =
      import_onnx(std::move(model), {.shape = {1, channel_count, height, fixed_width > 0 ? fixed_width : -1},
                                     .width_axis = 3,
                                     .repeats_channel = true,
                                     .scale = static_cast<float>(black - white),
                                     .shift = static_cast<float>(white)});
  // kraken's networks give [batch, classes, 1, frames].
  if (shape.size() == 4 && shape[0] * shape[2] == 1 && width_axis == 3) {
    shape = {1, 1, shape[1]};
    width_axis = 1;
  }
  if (shape.size() != 3 || std::min(shape[0], shape[1]) != 1)
    throw Error("the model's output must be floats, as [batch, frames, classes] or [frames, batch, classes]");
  if (shape[0] * shape[1] != 1 || width_axis == 2)
    throw UnsupportedOnnx("frames that are not the input's columns are not supported");
  check_class_count(static_cast<size_t>(shape[2]));
  convert_output_to_logits(graph, *this);
  settings.height = height;
  settings.direction = direction;
  settings.resize_line = std::bind_front(&LineModel::resize_line, this);
  recognizer.import_graph(settings, std::move(graph), symbols, min_width, static_cast<float>(white / (white - black)));
}

}  // namespace midad::onnx
