#include "lib/classification/ranking.hpp"

#include <format>
#include <numeric>

namespace midad {

ClassTable::ClassTable(const Value& stored) {
  for (const Value& name : stored.items()) add(name.as<std::string>());
}

int ClassTable::add(const std::string& label) {
  const auto [entry, is_new] = indices_.emplace(label, static_cast<int>(names_.size()));
  if (is_new) names_.push_back(label);
  return entry->second;
}

void ClassTable::check_indices(std::span<const int> indices) const {
  const auto is_out_of_range = [&](int index) { return index < 0 || static_cast<size_t>(index) >= size(); };
  if (std::ranges::any_of(indices, is_out_of_range))
    throw Error("the stored state has a class index that is out of range");
}

Reading rank_classes(const std::vector<std::string>& names, std::span<const double> scores, size_t max_count) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), size_t{0});
  const auto top_indices = std::span(order).first(std::min(max_count, order.size()));
  std::ranges::partial_sort(order, order.begin() + std::ssize(top_indices), {},
                            [&](size_t i) { return std::pair(-scores[i], i); });
  Reading reading;
  reading.candidates.reserve(top_indices.size());
  for (const size_t i : top_indices) reading.candidates.emplace_back(names[i], scores[i]);
  reading.rejected = top_indices.empty();
  if (top_indices.empty()) return reading;
  reading.text = reading.candidates[0].text;
  reading.confidence = reading.candidates[0].score;
  return reading;
}

void convert_distances_to_probabilities(std::span<double> distances) {
  const double epsilon = 1e-30, min_distance = std::ranges::min(distances) + epsilon;
  double total = 0;
  for (double& distance : distances) {
    const double ratio = min_distance / (distance + epsilon);
    total += distance = ratio * ratio * ratio * ratio;
  }
  for (double& probability : distances) probability /= total;
}

void check_feature_count(size_t actual_count, size_t expected_count) {
  if (actual_count != expected_count)
    throw Error(
        std::format("the input has {} features, but the stage was trained on {}", actual_count, expected_count));
}

}  // namespace midad
