// Decoders without trained state.
#include <midad/plugin.hpp>

#include "decode/arpa.hpp"
#include "decode/search.hpp"

namespace midad {
namespace {

struct GreedyDecoder {
  static constexpr auto name = "greedy";
  static constexpr auto summary = "Takes the best symbol of each frame.";

  Reading operator()(const Scores& scores) const {
    const Grid<float>& frames = scores.log_probabilities;
    return make_path_reading(
        scores, find_best_path(frames.data(), frames.height(), static_cast<int>(get_label_characters(scores).size())));
  }
};

class BeamDecoder {
 public:
  static constexpr auto name = "beam_search";
  static constexpr auto summary =
      "Finds the most probable texts by prefix beam search, with an ARPA language model if one is given.";

  void declare(Params& p) {
    options_.declare(p);
    p.add("arpa", arpa_, "An n-gram model of characters in the ARPA format, plain or compressed with gzip.").tunable();
    p.add("weight", weighing_.weight, "Weight of the language model's log-probability.").range(0, 5).tunable();
    p.add("bonus", weighing_.bonus,
          "Insertion bonus, added to each character's log-probability to offset the bias towards short texts.")
        .range(-10, 10)
        .tunable();
  }
  void prepare() {
    if (arpa_) model_ = read_arpa(arpa_);
  }
  Reading operator()(const Scores& scores) const {
    return options_.make_reading(scores, search_line(scores, ArpaCursor(model_), weighing_, options_.beam));
  }

 private:
  SearchOptions options_;
  File arpa_;
  ArpaModel model_;
  FusionWeights weighing_;
};

}  // namespace

MIDAD_PLUGIN(GreedyDecoder, BeamDecoder)

}  // namespace midad
