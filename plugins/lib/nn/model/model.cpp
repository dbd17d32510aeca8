#include "lib/nn/model/model.hpp"

#include "lib/nn/model/precision.hpp"
#include "lib/nn/ops/operators.hpp"
#include "lib/nn/passes/pruning.hpp"
#include "lib/nn/stored_weights.hpp"

namespace midad::neural {

void Model::declare(Params& p) {
  p.add("layers", layers, "The network, as docs/networks.md describes it. The last layer is `linear`.");
  settings.declare(p);
}

void Model::validate_layers() const {
  make_network();
  const Value& last = layers.items().back();
  const bool is_record = last.kind() == MIDAD_RECORD;
  if ((is_record ? last["type"] : last).text() != "linear" ||
      (is_record && last["units"] && last["units"].number() != 0)) {
    throw Error("the last layer must be \"linear\" without \"units\": it has one output per class");
  }
}

void Model::add_symbols(std::vector<std::string> symbols) {
  if (weights_) weights_ = load_network().get_weights();  // Converts them to FP32.
  if (imported_graph_ && imported_graph_->nodes.back().op != OpType::linear) return;
  std::ranges::sort(symbols);
  const Size known_count = std::ssize(symbols_);
  for (std::string& symbol : symbols) {
    if (labels_.emplace(symbol, reserved_class_count_ + std::ssize(symbols_)).second)
      symbols_.push_back(std::move(symbol));
  }
  if (weights_ && std::ssize(symbols_) > known_count) extend_output_layer(std::ssize(symbols_) - known_count);
}

Network Model::load_network() const {
  Network network = make_network();
  network.load_weights(weights_);
  return network;
}

/// A new output is the mean of the others with a lower bias, so it is never the maximum and no result changes.
void Model::extend_output_layer(Size added_count) {
  const std::string prefix = format_layer_path(make_network().get_graph().nodes.back().layer_path);
  const Size known_count = get_class_count() - added_count;
  const auto append_columns = [&](const Value& tensor, const std::vector<int64_t>& shape, float offset) {
    Value extended = Value::tensor<float>(shape);
    auto* destination = static_cast<float*>(extended.raw()->data);
    const auto values = tensor.elements<float>();
    for (auto row = values.begin(); row != values.end(); row += known_count) {
      destination =
          std::fill_n(std::copy_n(row, known_count, destination), added_count,
                      std::accumulate(row, row + known_count, 0.0F) / static_cast<float>(known_count) + offset);
    }
    return extended;
  };
  const Value matrix = weights_[prefix + "weights"], bias = weights_[prefix + "bias"];
  weights_ = Record(weights_)
                 .set(prefix + "weights", append_columns(matrix, {matrix.raw()->shape[0], get_class_count()}, 0))
                 .set(prefix + "bias", append_columns(bias, {get_class_count()}, -0.1F));
}

int Model::find_label(const std::string& symbol) const {
  const auto found = labels_.find(symbol);
  return found == labels_.end() ? -1 : found->second;
}

void Model::fit(const Objective& objective, Examples training, Examples validation, const TrainingRun& run,
                Examples replay) {
  network_.reset();
  const Value best_weights = train_network(
      {get_architecture(), objective, std::move(training), std::move(validation), weights_, std::move(replay)},
      settings, run);
  if (best_weights) set_weights(best_weights);
}

void Model::interpolate_weights(const Value& target, double fraction) {
  Network network = load_network();
  for (Parameter* parameter : network.get_parameters()) {
    std::ranges::transform(parameter->values, target[parameter->name].elements<float>(), parameter->values.begin(),
                           [&](float a, float b) { return std::lerp(a, b, static_cast<float>(fraction)); });
  }
  set_weights(network.get_weights());
}

void Model::save(State& state) const {
  state.set("weights", weights_);
  if (pruned_sizes_) state.set("widths", pruned_sizes_);
}

void Model::load(const std::vector<std::string>& symbols, const State& state) {
  const Value stored = state;
  if (symbols.empty() || !stored["weights"]) throw Error("the stored network is empty");
  set_symbols(symbols);
  pruned_sizes_ = stored["widths"];
  set_weights(stored["weights"]);
}

void Model::import_graph(Graph graph, const std::vector<std::string>& symbols, Size min_input_width,
                         float padding_value) {
  Record weights;
  for (Node* node : graph.get_parameterized_nodes()) {
    for (Parameter& parameter : node->parameters) {
      store_parameter(parameter, weights);
      parameter.values = std::vector<float>();
    }
  }
  input_shape = graph.nodes[0].shape;
  imported_graph_ = std::make_shared<const Graph>(std::move(graph));
  min_input_width_ = min_input_width;
  padding_value_ = padding_value;
  set_symbols(symbols);
  set_weights(weights);
}

void Model::set_symbols(const std::vector<std::string>& symbols) {
  symbols_ = symbols;
  labels_.clear();
  for (size_t i = 0; i < symbols.size(); ++i) labels_.emplace(symbols[i], reserved_class_count_ + static_cast<Size>(i));
}

void Model::set_weights(const Value& weights) {
  weights_ = weights;
  network_ = std::make_unique<Network>(get_architecture());
  compile_once_ = std::make_unique<std::once_flag>();
  for (const Parameter* parameter : network_->get_parameters()) check_parameter(*parameter, weights);
}

void Model::infer(const std::vector<Size>& widths, const std::function<Input(size_t)>& make_input,
                  const std::function<void(size_t, const Logits&)>& consume) const {
  if (widths.empty()) return;
  std::call_once(*compile_once_, [&] { network_->compile_for_inference(weights_); });
  // Lines of similar width form a batch, so that recurrent groups stay full. Batch sizes count input floats.
  constexpr Size min_batch_size = 100'000, max_batch_size = 600'000;
  const size_t recurrent_group_size = std::ranges::any_of(network_->get_graph().nodes, is_recurrent, &Node::op) ? 6 : 1;
  std::vector<size_t> order(widths.size()), starts{0};
  std::iota(order.begin(), order.end(), size_t{0});
  std::ranges::sort(order, std::greater(), [&](size_t i) { return widths[i]; });
  Size batch_size = 0;
  for (size_t end = 1; end <= order.size(); ++end) {
    batch_size += widths[order[end - 1]] * input_shape.size();
    const bool is_full =
        batch_size >= ((end - starts.back()) % recurrent_group_size == 0 ? min_batch_size : max_batch_size);
    if (!is_full && end < order.size()) continue;
    starts.push_back(end);
    batch_size = 0;
  }
  parallel_for(starts.size() - 1, [&](size_t batch) {
    const auto indices = std::span(order).subspan(starts[batch], starts[batch + 1] - starts[batch]);
    std::vector<Input> inputs(indices.size());
    std::ranges::transform(indices, inputs.begin(), make_input);
    const Activations logits = network_->infer(inputs);
    for (size_t i = 0; i < indices.size(); ++i) consume(indices[i], {logits, i});
  });
}

bool Model::convert(const Conversion& conversion, const std::function<Input(const Value&)>& make_input) {
  if (conversion.prune_fraction > 0) {
    if (imported_graph_) return false;
    Network network = load_network();
    pruned_sizes_ = prune_graph(network.get_graph(), pruned_sizes_, conversion.prune_fraction);
    set_weights(network.get_weights());
  } else if (conversion.precision == "fp16") {
    set_weights(convert_weights_to_fp16(get_architecture(), weights_));
  } else if (conversion.precision == "int8") {
    const std::span<const Value> samples = conversion.samples;
    if (samples.empty()) throw Error("--precision int8 needs DATA: typical inputs for calibration");
    set_weights(convert_weights_to_int8(get_architecture(), weights_, samples.size(),
                                        [&](size_t i) { return make_input(samples[i]); }));
  } else {
    return false;
  }
  return true;
}

Input make_image_input(const Image& image, Size height) {
  if (image.height() != height) {
    throw Error("the image height is " + std::to_string(image.height()) + ", but the network expects " +
                std::to_string(height) + "; scale the image first");
  }
  Input input{image.width(), std::vector<float>(image.size())};
  const uint8_t* pixels = image.data();
  float* value = input.values.data();
  for (Size x = 0; x < input.width; ++x) {
    for (Size y = 0; y < height; ++y) *value++ = static_cast<float>(255 - pixels[y * input.width + x]) * (1.0F / 255);
  }
  return input;
}

}  // namespace midad::neural
