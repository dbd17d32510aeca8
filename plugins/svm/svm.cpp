// A support vector classifier on LIBSVM.
#include <libsvm/svm.h>

#include <format>
#include <memory>
#include <midad/plugin.hpp>
#include <numeric>
#include <ranges>

#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

void append_nodes(std::span<const float> features, std::vector<svm_node>& nodes) {
  for (const auto [index, value] : std::views::enumerate(features))
    nodes.push_back({static_cast<int>(index) + 1, value});
  nodes.push_back({-1, 0});
}

/// Returns a pointer to the start of each row of a matrix.
template <class T>
std::vector<T*> get_row_pointers(std::vector<T>& matrix, size_t column_count) {
  std::vector<T*> rows;
  for (size_t offset = 0; offset < matrix.size(); offset += column_count) rows.push_back(&matrix[offset]);
  return rows;
}

class Svm {
 public:
  static constexpr auto name = "svm";
  static constexpr auto summary = "One-versus-one support vector machines (LIBSVM).";

  void declare(Params& p) {
    p.add("kernel", kernel_, "The kernel function.", {"rbf", "linear"});
    p.add("cost", cost_, "C, the penalty of a margin violation.").range(1e-6, 1e6);
    p.add("gamma", gamma_, "Of the RBF kernel; 0 is 1 / (feature count * variance of the training features).")
        .range(0, 1e6);
  }

  /// A class's score decreases exponentially with its total hinge loss (Allwein, Schapire and Singer, 2000).
  Reading operator()(const Features& input) const {
    check_feature_count(input.size(), feature_count_);
    if (!std::ranges::all_of(input, [](float value) { return std::isfinite(value); }))
      throw Error("the features are not finite");
    std::vector<svm_node> nodes;
    append_nodes(input, nodes);
    const size_t class_count = classes_.size();
    std::vector<double> decisions(class_count * (class_count - 1) / 2), losses(class_count);
    svm_predict_values(&model_, nodes.data(), decisions.data());
    for (size_t i = 0, pair = 0; i < class_count; ++i) {
      for (size_t j = i + 1; j < class_count; ++j, ++pair) {
        losses[i] += std::max(1 - decisions[pair], 0.0);
        losses[j] += std::max(1 + decisions[pair], 0.0);
      }
    }
    const double min_loss = std::ranges::min(losses);
    std::vector<double> probabilities(class_count);
    std::ranges::transform(losses, probabilities.begin(), [&](double loss) { return std::exp(2 * (min_loss - loss)); });
    const double total = std::reduce(probabilities.begin(), probabilities.end());
    for (double& probability : probabilities) probability /= total;
    return rank_classes(classes_.get_names(), probabilities);
  }

  void fit(const Samples<Features>& training) {
    ClassTable classes;
    std::vector<svm_node> nodes;
    std::vector<double> labels;
    double sum = 0, sum_of_squares = 0;
    for (const auto& [input, label] : training.all()) {
      if (labels.empty()) feature_count_ = input.size();
      check_feature_count(input.size(), feature_count_);
      append_nodes(input, nodes);
      labels.push_back(classes.add(label));
      for (const double value : input) {
        sum += value;
        sum_of_squares += value * value;
      }
    }
    if (!std::isfinite(sum_of_squares)) throw Error("the features are not finite");
    if (classes.size() < 2) throw Error("the training data must have at least 2 classes");
    if (classes.size() * labels.size() > max_coefficient_count) {
      throw Error(std::format("{} classes * {} samples exceeds the limit of {} coefficients; use knn", classes.size(),
                              labels.size(), max_coefficient_count),
                  MIDAD_LIMIT_EXCEEDED);
    }
    const auto value_count = static_cast<double>(labels.size() * feature_count_);
    const double variance = std::max(sum_of_squares / value_count - std::pow(sum / value_count, 2), 1e-12);
    const svm_parameter parameters =
        make_parameters(gamma_ > 0 ? gamma_ : 1 / (static_cast<double>(feature_count_) * variance));

    std::vector<svm_node*> rows = get_row_pointers(nodes, feature_count_ + 1);
    const svm_problem problem{static_cast<int>(rows.size()), labels.data(), rows.data()};
    svm_set_print_string_function([](const char*) {});
    const auto destroy_model = [](svm_model* model) { svm_free_and_destroy_model(&model); };
    const std::unique_ptr<svm_model, decltype(destroy_model)> model(svm_train(&problem, &parameters));
    load(serialize_model(*model, classes));
  }

  void save(State& state) const { state.update(state_); }
  void load(const State& state) {
    state_ = state;
    classes_ = state.get<ClassTable>("classes");
    feature_count_ = state.get<uint32_t>("features");
    vector_counts_ = state.get<std::vector<int>>("vector_counts");
    offsets_ = state.get<std::vector<double>>("offsets");
    const auto vectors = state.get<Value>("vectors").elements<float>();
    const auto coefficients = state.get<Value>("coefficients").elements<float>();
    const size_t class_count = classes_.size();
    const auto vector_count =
        static_cast<size_t>(std::reduce(vector_counts_.begin(), vector_counts_.end(), int64_t{0}));
    if (class_count < 2 || vector_counts_.size() != class_count || std::ranges::min(vector_counts_) < 0 ||
        vector_count == 0 || feature_count_ == 0 || vector_count > coefficients.size() ||
        vectors.size() != vector_count * feature_count_ || coefficients.size() != vector_count * (class_count - 1) ||
        offsets_.size() != class_count * (class_count - 1) / 2)
      throw Error("the stored support vectors are corrupt");
    nodes_.clear();
    for (size_t i = 0; i < vector_count; ++i) append_nodes(vectors.subspan(i * feature_count_, feature_count_), nodes_);
    coefficients_.assign(coefficients.begin(), coefficients.end());
    vector_rows_ = get_row_pointers(nodes_, feature_count_ + 1);
    coefficient_rows_ = get_row_pointers(coefficients_, vector_count);
    labels_.assign(class_count, 0);  // LIBSVM reads them for its own prediction, which is not used.

    model_.param = make_parameters(state.get<double>("gamma"));
    model_.nr_class = static_cast<int>(class_count);
    model_.l = static_cast<int>(vector_count);
    model_.SV = vector_rows_.data();
    model_.sv_coef = coefficient_rows_.data();
    model_.rho = offsets_.data();
    model_.label = labels_.data();
    model_.nSV = vector_counts_.data();
  }

 private:
  enum class Kernel { rbf, linear };
  static constexpr size_t max_coefficient_count = 100'000'000;

  svm_parameter make_parameters(double gamma) const {
    svm_parameter parameters{};
    parameters.svm_type = C_SVC;
    parameters.kernel_type = kernel_ == Kernel::rbf ? RBF : LINEAR;
    parameters.gamma = gamma;
    parameters.cache_size = 200;
    parameters.eps = 1e-3;
    parameters.C = cost_;
    parameters.shrinking = 1;
    return parameters;
  }

  State serialize_model(const svm_model& model, const ClassTable& classes) const {
    const auto class_count = static_cast<size_t>(model.nr_class), vector_count = static_cast<size_t>(model.l);
    std::vector<std::string> names;
    for (const int label : std::span(model.label, class_count))
      names.push_back(classes.get_names()[static_cast<size_t>(label)]);
    std::vector<float> vectors, coefficients;
    for (const svm_node* row : std::span(model.SV, vector_count))
      vectors.append_range(std::span(row, feature_count_) | std::views::transform(&svm_node::value));
    for (const double* row : std::span(model.sv_coef, class_count - 1))
      coefficients.append_range(std::span(row, vector_count));
    return State()
        .set("classes", names)
        .set("features", feature_count_)
        .set("gamma", model.param.gamma)
        .set("vector_counts", std::vector(model.nSV, model.nSV + class_count))
        .set("vectors", vectors)
        .set("coefficients", coefficients)
        .set("offsets", std::vector(model.rho, model.rho + class_count * (class_count - 1) / 2));
  }

  Kernel kernel_ = Kernel::rbf;
  double cost_ = 10, gamma_ = 0;
  State state_;
  ClassTable classes_;
  size_t feature_count_ = 0;

  // `model_` points into these.
  std::vector<svm_node> nodes_;
  std::vector<svm_node*> vector_rows_;
  std::vector<double> coefficients_, offsets_;
  std::vector<double*> coefficient_rows_;
  std::vector<int> vector_counts_, labels_;
  svm_model model_{};
};

}  // namespace

MIDAD_PLUGIN(Svm)

}  // namespace midad
