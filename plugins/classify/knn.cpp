#include <midad/plugin.hpp>

#include "lib/classification/packed_vectors.hpp"
#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

MIDAD_VECTORIZED void compute_squared_distances(const PackedVectors& samples, const float* input, float* result) {
  sum_terms(samples, result, [&](const auto& load_element, size_t i) {
    const HalfFloats difference = load_element(samples) - input[i];
    return difference * difference;
  });
}

class NearestNeighbours {
 public:
  static constexpr auto name = "knn";
  static constexpr auto summary = "Ranks each class by the mean Euclidean distance of its k nearest samples.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

  void declare(Params& p) { p.add("k", k_, "Neighbours from each class.").range(1, 100).tunable(); }

  Reading operator()(const Features& input) const {
    check_feature_count(input.size(), samples_.get_dimension());
    thread_local std::vector<float> squared_distances;
    squared_distances.resize(round_up_to_lanes(samples_.size()));
    compute_squared_distances(samples_, input.data(), squared_distances.data());

    const auto k = static_cast<size_t>(k_);
    std::vector<float> nearest(classes_.size() * k, std::numeric_limits<float>::infinity());
    const float* squared_distance = squared_distances.data();
    for (const int label : labels_) {
      float* const first = &nearest[static_cast<size_t>(label) * k];
      float value = *squared_distance++;
      if (!(value < first[k - 1])) continue;
      // Branchless insertion: with many classes most samples are inserted, at unpredictable positions.
      for (float& slot : std::span(first, k)) {
        const float larger = std::max(slot, value);
        slot = std::min(slot, value);
        value = larger;
      }
    }
    std::vector<double> distances(classes_.size());
    for (size_t label = 0; label < distances.size(); ++label) {
      double neighbour_count = 0;
      for (size_t i = label * k; i < (label + 1) * k && std::isfinite(nearest[i]); ++i, ++neighbour_count)
        distances[label] += std::sqrt(nearest[i]);
      if (neighbour_count == 0) throw Error("the features are not finite");
      distances[label] /= neighbour_count;
    }
    convert_distances_to_probabilities(distances);
    return rank_classes(classes_.get_names(), distances);
  }

  void fit(const Samples<Features>& training) {
    for (const auto& [input, label] : training.all()) {
      if (labels_.empty()) samples_ = PackedVectors(input.size());
      check_feature_count(input.size(), samples_.get_dimension());
      samples_.add(input);
      labels_.push_back(classes_.add(label));
    }
  }

  void save(State& state) const {
    state.set("classes", classes_.get_names())
        .set("labels", labels_)
        .set("features", samples_.get_dimension())
        .set("samples", samples_.to_row_major());
  }
  void load(const State& state) {
    classes_ = state.get<ClassTable>("classes");
    labels_ = state.get<std::vector<int>>("labels");
    samples_ = PackedVectors(state.get<size_t>("features"), state.get<std::vector<float>>("samples"));
    classes_.check_indices(labels_);
    if (labels_.empty() || labels_.size() != samples_.size()) throw Error("the stored samples are incomplete");
  }

 private:
  int k_ = 6;
  ClassTable classes_;
  PackedVectors samples_;
  std::vector<int> labels_;
};

}  // namespace

MIDAD_PLUGIN(NearestNeighbours)

}  // namespace midad
