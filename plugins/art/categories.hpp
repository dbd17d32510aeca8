// The categories of a Fuzzy ART module (Carpenter, Grossberg and Rosen, 1991).
#pragma once

#include <functional>
#include <midad/params.hpp>
#include <optional>

#include "lib/classification/packed_vectors.hpp"

namespace midad {

struct ArtSettings {
  double vigilance = -1, choice = 0.001, learning_rate = 1;
  int capacity = 0, epochs = 1;

  void declare(Params& p);
};

/// A complement-coded weight (u, 1 - v) is stored as the corners u and v of its hyperbox. With I = (x, 1 - x), the
/// overlap |I ^ w| is |w| minus the L1 distance from x to the box, which stays exact for nearly tied choice values.
class Categories {
 public:
  explicit Categories(size_t feature_count = 0) : lower_(feature_count), upper_(feature_count) {}
  explicit Categories(const Value& stored);
  operator Value() const;

  size_t size() const { return norms_.size(); }
  size_t get_feature_count() const { return lower_.get_dimension(); }
  bool is_full(const ArtSettings& settings) const {
    return settings.capacity > 0 && size() >= static_cast<size_t>(settings.capacity);
  }

  /// Searches in descending choice order for a category that resonates and satisfies `is_label_match`, and updates it.
  /// A label mismatch triggers match tracking. Commits a new category if none is left; returns nullopt at capacity.
  std::optional<size_t> learn(std::span<const float> input, const ArtSettings& settings,
                              const std::function<bool(size_t)>& is_label_match);

  /// Lowers each class's entry in `costs` to 1 minus its best category's choice value. Returns whether a category
  /// resonates.
  bool update_class_costs(std::span<const float> input, const ArtSettings& settings, std::span<const int> labels,
                          std::span<double> costs) const;

 private:
  /// Returns the distance to each category; valid until the thread's next call.
  const float* compute_distances(std::span<const float> input) const;
  void update_norm(size_t category);

  PackedVectors lower_, upper_;
  std::vector<double> norms_;  ///< |w|
};

}  // namespace midad
