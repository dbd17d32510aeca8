// One left-to-right hidden Markov model for each class, with mixtures of diagonal Gaussians, by Viterbi training.
#include <Eigen/Core>
#include <midad/plugin.hpp>

#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

using Eigen::ArrayXXf;
using Eigen::Index;
constexpr float log_zero = -1e30F;
constexpr Index transition_count = 3;  // Self-loop, next state, or skip of one state.

/// Returns a column for each frame: its features, their squares, and 1. A Gaussian's log-density is linear in these.
Eigen::MatrixXf expand_frames(const Frames& frames) {
  const Eigen::Map<const ArrayXXf> features(frames.data(), frames.width(), frames.height());
  Eigen::MatrixXf expanded(2 * features.rows() + 1, features.cols());
  expanded << features, features.square(), Eigen::RowVectorXf::Ones(features.cols());
  return expanded;
}

struct WordModel {
  Eigen::MatrixXf gaussians;  ///< A column for each [state][component], to multiply with expanded frames.
  ArrayXXf transitions;       ///< Log-probabilities, with a row for each transition and a column for each state.

  Index get_state_count() const { return transitions.cols(); }
  Index get_component_count() const { return gaussians.cols() / get_state_count(); }

  /// Returns the Viterbi log-likelihood. `path`, if not null, receives each frame's column in `gaussians`.
  float run_viterbi(const Eigen::MatrixXf& frames, std::vector<Index>* path = nullptr) const {
    const ArrayXXf scores = gaussians.transpose() * frames;
    const auto get_emission_scores = [&](Index state, Index t) {
      return scores.col(t).segment(state * get_component_count(), get_component_count());
    };
    ArrayXXf best = ArrayXXf::Constant(get_state_count(), frames.cols(), log_zero);
    const auto get_arrival_score = [&](Index state, Index t, Index transition) {
      return transition <= state ? best(state - transition, t - 1) + transitions(transition, state - transition)
                                 : log_zero;
    };
    best(0, 0) = get_emission_scores(0, 0).maxCoeff();
    for (Index t = 1; t < frames.cols(); ++t) {
      for (Index state = 0; state < get_state_count(); ++state) {
        best(state, t) =
            std::max({get_arrival_score(state, t, 0), get_arrival_score(state, t, 1), get_arrival_score(state, t, 2)}) +
            get_emission_scores(state, t).maxCoeff();
      }
    }
    // A sequence too short for the final state ends earlier, with a penalty for each remaining state.
    Index state = std::min(get_state_count() - 1, (transition_count - 1) * (frames.cols() - 1));
    const float total = best(state, frames.cols() - 1) - 10 * static_cast<float>(get_state_count() - 1 - state);
    for (Index t = frames.cols() - 1; path && t >= 0; --t) {
      Index component = 0, transition = 0;
      get_emission_scores(state, t).maxCoeff(&component);
      (*path)[static_cast<size_t>(t)] = state * get_component_count() + component;
      if (t > 0)
        Eigen::Array3f(get_arrival_score(state, t, 0), get_arrival_score(state, t, 1), get_arrival_score(state, t, 2))
            .maxCoeff(&transition);
      state -= transition;
    }
    return total;
  }
};

struct HmmSettings {
  double frames_per_state = 1.5, smoothing = 0.3;
  int component_count = 3, iteration_count = 6;
};

class WordTrainer {
 public:
  WordTrainer(const std::vector<Eigen::MatrixXf>& samples, const HmmSettings& settings)
      : samples_(samples), settings_(settings), mean_statistics_(Eigen::VectorXf::Zero(samples[0].rows())) {
    for (const auto& sample : samples) mean_statistics_ += sample.rowwise().sum();
    const double frames = mean_statistics_[mean_statistics_.size() - 1] / static_cast<double>(samples.size());
    state_count_ = std::max<Index>(1, std::lround(frames / settings.frames_per_state));
    mean_statistics_ /= mean_statistics_[mean_statistics_.size() - 1];
  }

  /// Initialises with a uniform segmentation, and assigns each sample to one component.
  WordModel train() const {
    std::vector<std::vector<Index>> paths(samples_.size());
    for (size_t i = 0; i < samples_.size(); ++i) {
      for (Index t = 0; t < samples_[i].cols(); ++t)
        paths[i].push_back(t * state_count_ / samples_[i].cols() * settings_.component_count +
                           static_cast<Index>(i) % settings_.component_count);
    }
    WordModel model = estimate(paths);
    for (int iteration = 0; iteration < settings_.iteration_count; ++iteration) {
      for (size_t i = 0; i < samples_.size(); ++i) model.run_viterbi(samples_[i], &paths[i]);
      model = estimate(paths);
    }
    return model;
  }

 private:
  WordModel estimate(const std::vector<std::vector<Index>>& paths) const {
    const Index size = mean_statistics_.size() / 2, component_count = settings_.component_count;
    // A prior of 0.1 frames of the class's mean statistics keeps an empty component defined.
    Eigen::MatrixXf sums = (0.1F * mean_statistics_).replicate(1, state_count_ * component_count);
    ArrayXXf counts = ArrayXXf::Ones(transition_count, state_count_);
    for (size_t i = 0; i < samples_.size(); ++i) {
      for (size_t t = 0; t < paths[i].size(); ++t) {
        sums.col(paths[i][t]) += samples_[i].col(static_cast<Index>(t));
        if (t > 0)
          ++counts(std::min(transition_count - 1, paths[i][t] / component_count - paths[i][t - 1] / component_count),
                   paths[i][t - 1] / component_count);
      }
    }
    const float mean_variance =
        (mean_statistics_.segment(size, size).array() - mean_statistics_.head(size).array().square()).mean();
    const auto smoothing = static_cast<float>(settings_.smoothing);
    WordModel model{sums, (counts.rowwise() / counts.colwise().sum()).log()};
    for (Index column = 0; column < sums.cols(); ++column) {
      const float count = sums(2 * size, column),
                  mixture_weight =
                      count /
                      sums.row(2 * size).segment(column / component_count * component_count, component_count).sum();
      const Eigen::ArrayXf mean = sums.col(column).head(size) / count;
      const Eigen::ArrayXf variance =
          (1 - smoothing) * (sums.col(column).segment(size, size).array() / count - mean.square()).max(0) +
          smoothing * mean_variance + 1e-6F;
      model.gaussians.col(column) << mean / variance, -0.5F / variance,
          std::log(mixture_weight) - 0.5F * (mean.square() / variance + variance.log()).sum();
    }
    return model;
  }

  const std::vector<Eigen::MatrixXf>& samples_;
  const HmmSettings& settings_;
  Eigen::VectorXf mean_statistics_;
  Index state_count_ = 1;
};

class Hmm {
 public:
  static constexpr auto name = "frame_hmm";
  static constexpr auto summary =
      "A left-to-right hidden Markov model for each class. Fine-tuning adds new classes, and leaves existing ones "
      "unchanged.";
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

  void declare(Params& p) {
    p.add("frames_per_state", settings_.frames_per_state, "Sets each class's number of states from its mean length.")
        .range(0.5, 100)
        .tunable();
    p.add("components", settings_.component_count, "Gaussians in each state.").range(1, 64).tunable();
    p.add("iterations", settings_.iteration_count, "Iterations of alignment and estimation.").range(0, 100).tunable();
    p.add("smoothing", settings_.smoothing, "Fraction of each variance that is replaced by the class's mean variance.")
        .range(0.001, 1)
        .tunable();
  }

  Reading operator()(const Frames& frames) const {
    check_feature_count(static_cast<size_t>(frames.width()), feature_count_);
    if (frames.height() == 0) throw Error("there are no frames");
    const Eigen::MatrixXf expanded = expand_frames(frames);
    Eigen::ArrayXd scores(std::ssize(models_));
    // Overlapping frames are strongly correlated, so the log-likelihood is averaged over the frames.
    std::ranges::transform(models_, scores.begin(), [&](const WordModel& model) {
      return model.run_viterbi(expanded) / static_cast<float>(frames.height());
    });
    scores = (scores - scores.maxCoeff()).exp();
    scores /= scores.sum();
    return rank_classes(classes_.get_names(), {scores.data(), models_.size()});
  }

  void fit(const Samples<Frames>& training) {
    const size_t existing_count = models_.size();
    std::vector<std::vector<Frames>> samples_by_class;
    for (const auto& [frames, label] : training.all()) {
      if (classes_.size() == 0) feature_count_ = static_cast<size_t>(frames.width());
      check_feature_count(static_cast<size_t>(frames.width()), feature_count_);
      if (frames.height() == 0) throw Error("a sample has no frames");
      const auto index = static_cast<size_t>(classes_.add(label));
      samples_by_class.resize(classes_.size());
      samples_by_class[index].push_back(frames);
    }
    models_.resize(classes_.size());
    parallel_for(models_.size() - existing_count, [&](size_t i) {
      std::vector<Eigen::MatrixXf> samples(samples_by_class[existing_count + i].size());
      std::ranges::transform(samples_by_class[existing_count + i], samples.begin(), expand_frames);
      models_[existing_count + i] = WordTrainer(samples, settings_).train();
    });
  }

  void save(State& state) const {
    std::vector<float> gaussians, transitions;
    std::vector<int> sizes;
    for (const WordModel& model : models_) {
      gaussians.insert(gaussians.end(), model.gaussians.data(), model.gaussians.data() + model.gaussians.size());
      transitions.insert(transitions.end(), model.transitions.data(),
                         model.transitions.data() + model.transitions.size());
      sizes.insert(sizes.end(),
                   {static_cast<int>(model.get_state_count()), static_cast<int>(model.get_component_count())});
    }
    state.set("classes", classes_.get_names())
        .set("features", feature_count_)
        .set("sizes", sizes)
        .set("gaussians", gaussians)
        .set("transitions", transitions);
  }

  void load(const State& state) {
    classes_ = state.get<ClassTable>("classes");
    feature_count_ = state.get<uint16_t>("features");
    const auto sizes = state.get<std::vector<int>>("sizes");
    const auto gaussians = state.get<std::vector<float>>("gaussians"),
               transitions = state.get<std::vector<float>>("transitions");
    if (sizes.empty() || sizes.size() != 2 * classes_.size()) throw Error("the stored models are incomplete");
    const auto read_matrix = [](std::span<const float>& remaining, Index rows, Index columns) {
      if (columns < 1 || columns > std::ssize(remaining) / rows) throw Error("the stored models are incomplete");
      const Eigen::Map<const Eigen::MatrixXf> matrix(remaining.data(), rows, columns);
      remaining = remaining.subspan(static_cast<size_t>(matrix.size()));
      return matrix;
    };
    std::span<const float> remaining_gaussians = gaussians, remaining_transitions = transitions;
    models_.clear();
    for (size_t i = 0; i < sizes.size(); i += 2) {
      models_.push_back(
          {read_matrix(remaining_gaussians, 2 * static_cast<Index>(feature_count_) + 1, Index{sizes[i]} * sizes[i + 1]),
           read_matrix(remaining_transitions, transition_count, sizes[i])});
    }
  }

 private:
  HmmSettings settings_;
  ClassTable classes_;
  size_t feature_count_ = 0;
  std::vector<WordModel> models_;
};

}  // namespace

MIDAD_PLUGIN(Hmm)

}  // namespace midad
