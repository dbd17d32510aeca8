// Logistic regression with a Gaussian prior.
#pragma once

#include <Eigen/Cholesky>
#include <vector>

namespace midad {

template <int FeatureCount>
struct LogisticModel {
  using Vector = Eigen::Matrix<double, FeatureCount, 1>;
  struct Example {
    Vector features;
    bool is_positive;
  };

  Vector weights;

  double predict(const Vector& features) const { return 1 / (1 + std::exp(-weights.dot(features))); }

  /// The prior's mean is the current weights. The steps use a bound on the curvature (Böhning and Lindsay, 1988), so
  /// that they cannot overshoot as Newton steps can.
  void fit(const std::vector<Example>& examples, const Vector& prior_precision) {
    const Vector prior_mean = weights;
    Eigen::Matrix<double, FeatureCount, FeatureCount> bound = prior_precision.asDiagonal();
    for (const Example& example : examples) bound += example.features * example.features.transpose() / 4;
    const auto solver = bound.llt();
    for (int iteration = 0; iteration < 2000; ++iteration) {
      Vector gradient = prior_precision.cwiseProduct(weights - prior_mean);
      for (const auto& [features, is_positive] : examples) gradient += (predict(features) - is_positive) * features;
      const Vector step = solver.solve(gradient);
      weights -= step;
      if (step.norm() < 1e-5) break;
    }
  }
};

}  // namespace midad
