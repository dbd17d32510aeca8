// The CRNN: a network that scores each frame of a line, trained with CTC.
#include <midad/extensions.hpp>
#include <midad/plugin.hpp>

#include "lib/nn/model/recognizer.hpp"

namespace midad::neural {
namespace {

class CtcNetwork {
 public:
  static constexpr auto name = "ctc_network";
  static constexpr auto summary = "Scores each frame of a line with a declared network, trained with CTC.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

  void declare(Params& p) {
    p.add("layers", layers_, "The network, as docs/networks.md describes it. The last layer is `linear`.");
    settings_.declare(p);
  }
  void prepare() { recognizer_.configure(settings_, layers_); }

  Batch<Scores> operator()(const Batch<Image>& lines) const { return recognizer_.score_lines(lines); }

  void fit(const Samples<Image>& training, const Samples<Image>& validation, const Training& run) {
    recognizer_.fit(training, validation, run);
  }
  void save(State& state) const { recognizer_.save(state); }
  void load(const State& state) { recognizer_.load(state); }

  using Extensions = ExtensionList<AdaptationExtension, ExporterExtension, InspectorExtension>;
  void begin_adaptation() { recognizer_.begin_adaptation(); }
  Value export_model(std::string_view format) const { return recognizer_.export_model(format); }
  bool convert(const Conversion& conversion) { return recognizer_.convert(conversion); }
  Value get_alphabet() const { return recognizer_.get_alphabet(); }

 private:
  Value layers_ = std::vector<Value>();
  RecognizerSettings settings_;
  Recognizer recognizer_;
};

}  // namespace

MIDAD_PLUGIN(CtcNetwork)

}  // namespace midad::neural
