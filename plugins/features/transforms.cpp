// Feature transforms: concatenation, scaling and LDA.
#include <Eigen/Dense>
#include <format>
#include <midad/plugin.hpp>

#include "lib/classification/packed_vectors.hpp"
#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

/// Returns a column for each sample.
Eigen::MatrixXf make_sample_matrix(const std::vector<Samples<Features>::Sample>& samples) {
  Eigen::MatrixXf matrix(samples[0].input.size(), samples.size());
  for (Eigen::Index i = 0; i < matrix.cols(); ++i) {
    const Features& features = samples[static_cast<size_t>(i)].input;
    check_feature_count(features.size(), static_cast<size_t>(matrix.rows()));
    std::ranges::copy(features, matrix.col(i).data());
  }
  return matrix;
}

struct Concat {
  static constexpr auto name = "concat";
  static constexpr auto summary = "Concatenates feature vectors.";

  Features operator()(const Many<Features>& parts) const {
    size_t size = 0;
    for (const Features& part : parts) size += part.size();
    Features concatenated(size);
    float* end = concatenated.data();
    for (const Features& part : parts) end = std::ranges::copy(part, end).out;
    return concatenated;
  }
};

class Scale {
 public:
  static constexpr auto name = "scale";
  static constexpr auto summary = "Scales each feature by its statistics in the training set.";

  void declare(Params& p) {
    p.add("method", method_,
          "`range` maps each feature to [0, 1], as Fuzzy ART requires; `joint` does so with one factor for all, which "
          "preserves distance ratios; `standard` gives mean 0 and variance 1.",
          {"range", "joint", "standard"});
    p.add("outliers", outlier_fraction_,
          "Fraction of the samples at each end that are outside the range, and are clipped.")
        .range(0, 0.25);
  }

  Features operator()(const Features& input) const {
    check_feature_count(input.size(), gain_.size());
    Features scaled(input.size());
    const float limit = method_ == Method::standard ? std::numeric_limits<float>::max() : 0.5F,
                middle = method_ == Method::standard ? 0 : 0.5F;
    for (size_t i = 0; i < gain_.size(); ++i)
      scaled[i] = middle + std::clamp((input[i] - centre_[i]) * gain_[i], -limit, limit);
    return scaled;
  }

  void fit(const Samples<Features>& training) {
    const Eigen::MatrixXf samples = make_sample_matrix(training.all()).transpose();
    std::vector<float> spread(static_cast<size_t>(samples.cols()));
    centre_ = gain_ = spread;
    parallel_for(spread.size(), [&](size_t i) {
      std::tie(centre_[i], spread[i]) = compute_centre_and_spread(samples.col(static_cast<Eigen::Index>(i)));
    });
    const float max_spread = std::ranges::max(spread);
    for (size_t i = 0; i < spread.size(); ++i) {
      // A nearly constant feature is rounding noise, and must not be amplified.
      gain_[i] = spread[i] <= 1e-5F * max_spread ? 0 : 1 / (method_ == Method::joint ? max_spread : spread[i]);
    }
  }

  void save(State& state) const { state.set("centre", centre_).set("gain", gain_); }
  void load(const State& state) {
    centre_ = state.get<std::vector<float>>("centre");
    gain_ = state.get<std::vector<float>>("gain");
    check_feature_count(centre_.size(), gain_.size());
  }

 private:
  enum class Method { range, joint, standard };

  std::pair<float, float> compute_centre_and_spread(Eigen::VectorXf values) const {
    if (method_ == Method::standard)
      return {values.mean(), std::sqrt((values.array() - values.mean()).square().mean())};
    const auto outlier_count = static_cast<Eigen::Index>(outlier_fraction_ * static_cast<double>(values.size()));
    const auto select_rank = [&](Eigen::Index rank) {
      std::nth_element(values.begin(), values.begin() + rank, values.end());
      return values[rank];
    };
    const float low = select_rank(outlier_count), high = select_rank(values.size() - 1 - outlier_count);
    return {(low + high) / 2, high - low};
  }

  Method method_ = Method::range;
  double outlier_fraction_ = 0.005;
  std::vector<float> centre_, gain_;
};

MIDAD_VECTORIZED void project_features(const PackedVectors& axes, const float* input, float* output) {
  sum_terms(axes, output, [&](const auto& load_element, size_t i) { return load_element(axes) * input[i]; });
}

class Lda {
 public:
  static constexpr auto name = "lda";
  static constexpr auto summary = "Linear discriminant analysis: projects on the axes that best separate the classes.";

  void declare(Params& p) {
    p.add("dimensions", dimensions_,
          "Output dimensions; 0 is the class count minus 1. Further axes maximise the variance, which helps to "
          "separate classes that are not in the training set.")
        .range(0, 4096);
    p.add("shrinkage", shrinkage_,
          "Fraction of the within-class covariance that is replaced by a scaled identity matrix.")
        .range(0.0001, 1);
  }

  Features operator()(const Features& input) const {
    check_feature_count(input.size(), axes_.get_dimension());
    std::vector<float> projected(round_up_to_lanes(axes_.size()));
    project_features(axes_, input.data(), projected.data());
    projected.resize(axes_.size());
    return Features(projected);
  }

  void fit(const Samples<Features>& training) {
    const auto samples = training.all();
    Eigen::MatrixXf deviations = make_sample_matrix(samples);
    const Eigen::Index size = deviations.rows(), sample_count = deviations.cols();
    if (size > 4096)
      throw Error(std::format("the input has {} features; the limit is 4096", size), MIDAD_LIMIT_EXCEEDED);
    deviations.colwise() -= deviations.rowwise().mean().eval();
    ClassTable classes;
    std::vector<int> labels(samples.size());
    std::ranges::transform(samples, labels.begin(), [&](const auto& sample) { return classes.add(sample.label); });
    Eigen::MatrixXf means = Eigen::MatrixXf::Zero(size, std::ssize(classes));
    Eigen::ArrayXf class_sizes = Eigen::ArrayXf::Zero(means.cols());
    for (Eigen::Index i = 0; i < sample_count; ++i) {
      means.col(labels[static_cast<size_t>(i)]) += deviations.col(i);
      ++class_sizes[labels[static_cast<size_t>(i)]];
    }
    means.array().rowwise() /= class_sizes.transpose();
    for (Eigen::Index i = 0; i < sample_count; ++i) deviations.col(i) -= means.col(labels[static_cast<size_t>(i)]);

    const Eigen::MatrixXd covariance = (deviations * deviations.transpose()).cast<double>() / sample_count;
    const Eigen::MatrixXd between =
        (means * class_sizes.matrix().asDiagonal() * means.transpose()).cast<double>() / sample_count;
    Eigen::MatrixXd within = (1 - shrinkage_) * covariance;
    within.diagonal().array() +=
        (shrinkage_ * covariance.trace() + 1e-6 * between.trace()) / static_cast<double>(size) + 1e-30;
    // The small second term orders the axes that separate no classes by their variance.
    const Eigen::GeneralizedSelfAdjointEigenSolver<Eigen::MatrixXd> solver(between + 1e-4 * covariance, within);
    if (solver.info() != Eigen::Success) throw Error("the features are not finite");
    const Eigen::Index axis_count = std::clamp<Eigen::Index>(dimensions_ > 0 ? dimensions_ : means.cols() - 1, 1, size);
    const Eigen::MatrixXf axes = solver.eigenvectors().rightCols(axis_count).rowwise().reverse().cast<float>();
    axes_ = PackedVectors(static_cast<size_t>(size), {axes.data(), static_cast<size_t>(axes.size())});
  }

  void save(State& state) const { state.set("features", axes_.get_dimension()).set("axes", axes_.to_row_major()); }
  void load(const State& state) {
    axes_ = PackedVectors(state.get<size_t>("features"), state.get<std::vector<float>>("axes"));
  }

 private:
  int dimensions_ = 0;
  double shrinkage_ = 0.1;
  PackedVectors axes_;
};

}  // namespace

MIDAD_PLUGIN(Concat, Scale, Lda)

}  // namespace midad
