// The state that the neural stages share: layers, training settings, output symbols and trained weights.
#pragma once

#include <map>
#include <midad/extensions.hpp>
#include <midad/types.hpp>
#include <mutex>

#include "lib/nn/training/loop.hpp"

namespace midad::neural {

class Model {
 public:
  /// The first `reserved_class_count` outputs, such as CTC's blank, have no symbol.
  explicit Model(Size reserved_class_count) : reserved_class_count_(reserved_class_count) {}

  Value layers = std::vector<Value>();
  Shape input_shape;
  TrainingSettings settings;

  void declare(Params& p);
  /// Takes a graph with weights instead of `layers`. Its output has the reserved classes, and then `symbols`.
  /// A narrower input than `min_input_width` is padded with `padding_value`.
  void import_graph(Graph graph, const std::vector<std::string>& symbols, Size min_input_width, float padding_value);
  Size get_min_input_width() const { return min_input_width_; }
  /// Throws if `layers` is invalid, or does not end with one output per class.
  void validate_layers() const;
  /// A network without weights.
  Network make_network() const { return Network(get_architecture()); }
  /// A network with its weights, on which no pass has run.
  Network load_network() const;

  const std::vector<std::string>& get_symbols() const { return symbols_; }
  /// Appends the symbols that are new. The known ones retain their outputs and weights. An imported graph
  /// that does not end in a linear layer gets none.
  void add_symbols(std::vector<std::string> symbols);
  /// The output index of `symbol`, or -1.
  int find_label(const std::string& symbol) const;
  Size get_class_count() const { return reserved_class_count_ + std::max<Size>(std::ssize(symbols_), 1); }

  bool is_trained() const { return static_cast<bool>(weights_); }

  /// Trains, or fine-tunes if there are weights.
  void fit(const Objective& objective, Examples training, Examples validation, const TrainingRun& run,
           Examples replay = {});
  /// Moves the weights a `fraction` of the way to `target`, which holds FP32 tensors of the same shapes.
  void interpolate_weights(const Value& target, double fraction);
  /// The stage stores the symbols itself.
  void save(State& state) const;
  void load(const std::vector<std::string>& symbols, const State& state);

  /// Runs inputs of these widths in parallel batches, and calls consume(index, logits) for each.
  void infer(const std::vector<Size>& widths, const std::function<Input(size_t)>& make_input,
             const std::function<void(size_t, const Logits&)>& consume) const;

  /// Returns false if the conversion is unsupported. `make_input` converts a calibration sample.
  bool convert(const Conversion& conversion, const std::function<Input(const Value&)>& make_input);

 private:
  Architecture get_architecture() const {
    return {layers, input_shape, get_class_count(), pruned_sizes_, imported_graph_, min_input_width_, padding_value_};
  }
  /// Checks the tensors' shapes. The first call of `infer` compiles the network.
  void set_weights(const Value& weights);
  void set_symbols(const std::vector<std::string>& symbols);
  void extend_output_layer(Size added_count);

  Size reserved_class_count_;
  std::vector<std::string> symbols_;
  std::map<std::string, int> labels_;
  Value weights_, pruned_sizes_;
  std::shared_ptr<const Graph> imported_graph_;  ///< Its parameters have no values.
  Size min_input_width_ = 1;
  float padding_value_ = 0;
  std::unique_ptr<Network> network_;
  std::unique_ptr<std::once_flag> compile_once_;
};

/// Maps black to 1 and white to 0, so that a convolution's zero padding equals the background.
Input make_image_input(const Image& image, Size height);

}  // namespace midad::neural
