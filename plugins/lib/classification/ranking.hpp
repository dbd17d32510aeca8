// Class tables and ranked readings for classifiers.
#pragma once

#include <map>
#include <midad/types.hpp>

namespace midad {

inline constexpr size_t max_candidates = 10;

class ClassTable {
 public:
  ClassTable() = default;
  explicit ClassTable(const Value& stored);

  /// Returns the index of `label`, which is appended if it is new.
  int add(const std::string& label);
  const std::vector<std::string>& get_names() const { return names_; }
  size_t size() const { return names_.size(); }
  /// Throws if an index is out of range.
  void check_indices(std::span<const int> indices) const;

 private:
  std::vector<std::string> names_;
  std::map<std::string, int> indices_;
};

/// The classes with the highest scores, best first. The confidence is the best score.
Reading rank_classes(const std::vector<std::string>& names, std::span<const double> scores,
                     size_t max_count = max_candidates);

/// Replaces each class's distance with a probability proportional to distance^-4.
void convert_distances_to_probabilities(std::span<double> distances);

/// Throws if the counts differ.
void check_feature_count(size_t actual_count, size_t expected_count);

}  // namespace midad
