#include "art/categories.hpp"

#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

constexpr double match_tracking_step = 1e-10;

MIDAD_VECTORIZED void compute_box_distances(const PackedVectors& lower, const PackedVectors& upper, const float* input,
                                            float* result) {
  sum_terms(lower, result, [&](const auto& load_element, size_t i) {
    const HalfFloats below = load_element(lower) - input[i], above = input[i] - load_element(upper);
    const HalfFloats outside = below > above ? below : above;
    return outside > 0 ? outside : HalfFloats{};
  });
}

}  // namespace

void ArtSettings::declare(Params& p) {
  p.add("vigilance", vigilance,
        "Minimum match for resonance; higher values give more and smaller categories. Below 0, it is derived from the "
        "mean distance between the first training's samples.")
      .range(-1, 1)
      .tunable();
  p.add("choice", choice, "The choice parameter, alpha.").range(1e-9, 1000).tunable();
  p.add("learning_rate", learning_rate, "Beta: 1 is fast learning; lower values recode a committed category slowly.")
      .range(0.001, 1)
      .tunable();
  p.add("capacity", capacity,
        "Maximum category count; 0 for no limit. At capacity, an input that resonates with no category is rejected.")
      .range(0, 1e8)
      .tunable();
  p.add("epochs", epochs, "Passes over the samples; each after the first is augmented.").range(1, 1000).tunable();
}

Categories::Categories(const Value& stored)
    : lower_(stored["features"].as<size_t>(), stored["lower"].elements<float>()),
      upper_(lower_.get_dimension(), stored["upper"].elements<float>()),
      norms_(lower_.size()) {
  if (upper_.size() != size() || size() == 0) throw Error("the stored categories are incomplete");
  for (size_t category = 0; category < size(); ++category) update_norm(category);
}

Categories::operator Value() const {
  return Record()
      .set("features", get_feature_count())
      .set("lower", lower_.to_row_major())
      .set("upper", upper_.to_row_major());
}

void Categories::update_norm(size_t category) {
  norms_[category] = static_cast<double>(get_feature_count());
  for (size_t i = 0; i < get_feature_count(); ++i)
    norms_[category] -= static_cast<double>(upper_.at(category, i)) - lower_.at(category, i);
}

const float* Categories::compute_distances(std::span<const float> input) const {
  check_feature_count(input.size(), get_feature_count());
  if (!std::ranges::all_of(input, [](float value) { return value >= 0 && value <= 1; }))
    throw Error("features must be in [0, 1]; add a \"scale\" stage before this one");
  thread_local std::vector<float> result;
  result.resize(round_up_to_lanes(size()));
  compute_box_distances(lower_, upper_, input.data(), result.data());
  return result.data();
}

std::optional<size_t> Categories::learn(std::span<const float> input, const ArtSettings& settings,
                                        const std::function<bool(size_t)>& is_label_match) {
  const float* distance = compute_distances(input);
  const auto input_norm = static_cast<double>(get_feature_count());
  // A reset only raises the vigilance, so the next candidate is the best category that still passes it.
  for (double min_overlap = settings.vigilance * input_norm;;) {
    size_t best = size();
    double best_choice = -1;
    for (size_t category = 0; category < size(); ++category) {
      const double overlap = norms_[category] - distance[category], divisor = settings.choice + norms_[category];
      if (overlap < min_overlap || overlap < best_choice * divisor || overlap / divisor <= best_choice) continue;
      best_choice = overlap / divisor;
      best = category;
    }
    if (best == size()) break;
    if (!is_label_match(best)) {
      min_overlap = norms_[best] - distance[best] + match_tracking_step * input_norm;
      continue;
    }
    const auto rate = static_cast<float>(settings.learning_rate);
    for (size_t i = 0; i < input.size(); ++i) {
      float &low = lower_.at(best, i), &high = upper_.at(best, i);
      if (input[i] < low) low = std::lerp(low, input[i], rate);
      if (input[i] > high) high = std::lerp(high, input[i], rate);
    }
    update_norm(best);
    return best;
  }
  if (is_full(settings)) return std::nullopt;
  lower_.add(input);
  upper_.add(input);
  norms_.push_back(input_norm);
  return size() - 1;
}

bool Categories::update_class_costs(std::span<const float> input, const ArtSettings& settings,
                                    std::span<const int> labels, std::span<double> costs) const {
  const float* distance = compute_distances(input);
  const double min_overlap = settings.vigilance * static_cast<double>(get_feature_count()), alpha = settings.choice;
  bool has_resonance = false;
  for (size_t category = 0; category < size(); ++category) {
    const double dividend = alpha + distance[category], divisor = alpha + norms_[category];
    double& cost = costs[static_cast<size_t>(labels[category])];
    if (dividend < cost * divisor) cost = dividend / divisor;
    has_resonance |= norms_[category] - distance[category] >= min_overlap;
  }
  return has_resonance;
}

}  // namespace midad
