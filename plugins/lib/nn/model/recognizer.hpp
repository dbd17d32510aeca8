// One CTC network with its alphabet and text direction: the common part of the CTC stages.
#pragma once

#include <midad/ports.hpp>

#include "lib/nn/model/model.hpp"
#include "lib/nn/model/replay_lines.hpp"

namespace midad::neural {

struct RecognizerSettings {
  int height = 48;
  Direction direction = Direction::automatic;
  TrainingSettings training;
  double distillation_weight = 1, masking_fraction = 0.05, anchor_fraction = 0.1;
  /// If set, it scales each line to `height`, and updates its transform to the page.
  std::function<Image(const Image&)> resize_line;

  void declare(Params& p);
  /// Declares only what applies to fine-tuning.
  void declare_training(Params& p);
};

class Recognizer {
 public:
  /// Throws if `layers` is not a valid CTC network for `settings.height`.
  void configure(const RecognizerSettings& settings, const Value& layers);
  /// Takes a trained graph, whose output is the logits of the blank and of `symbols`. See Model::import_graph.
  void import_graph(const RecognizerSettings& settings, Graph graph, const std::vector<std::string>& symbols,
                    Size min_input_width, float padding_value);

  /// A line of one grey level gets no frames.
  Batch<Scores> score_lines(std::span<const Image> lines) const;
  /// The classes of `text` in visual order; -1 for a character outside the alphabet.
  Labels encode_text(std::string_view text) const;

  /// Extends the alphabet with the labels' characters, then trains or fine-tunes.
  void fit(const Samples<Image>& training, const Samples<Image>& validation, const TrainingRun& run);
  /// Makes each later `fit` a round of self-training: the alphabet is fixed, a character outside it is a wildcard,
  /// inputs are masked, and the result is interpolated with the current weights.
  void begin_adaptation() { anchor_weights_ = model_.load_network().get_weights(); }

  void save(State& state) const;
  void load(const State& state);
  /// Nothing if `format` is unsupported.
  Value export_model(std::string_view format) const;
  bool convert(const Conversion& conversion);
  Value get_alphabet() const { return alphabet_; }

 private:
  Image resize_line(const Image& line) const { return settings_.resize_line ? settings_.resize_line(line) : line; }
  Input make_input(const Image& line) const { return make_image_input(resize_line(line), settings_.height); }
  void extend_alphabet(const std::vector<std::string>& texts);
  std::u32string to_visual_order(std::string_view text) const;
  Examples make_examples(const Samples<Image>& samples) const;
  Examples make_replay_examples(const Random& random) const;
  void drop_overlong_targets(Examples& examples, const Samples<Image>& samples) const;
  std::vector<float> make_teacher_targets(const Image& line, Size frame_count, const TrainingRun& run) const;

  RecognizerSettings settings_;
  Model model_{1};
  ReplayLines replay_lines_;
  Value alphabet_, anchor_weights_;
  bool is_rtl_ = false;                 ///< If false, each label has the base direction of most of its own letters.
  bool has_mostly_rtl_labels_ = false;  ///< The base direction of labels without letters, in the current training.
};

}  // namespace midad::neural
