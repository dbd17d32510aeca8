#include <map>
#include <midad/plugin.hpp>

struct NearestMean {
  static constexpr auto name = "acme.nearest_mean";
  static constexpr auto summary = "Chooses the class whose mean is nearest.";
  std::vector<std::string> classes;
  std::vector<std::vector<float>> means;

  midad::Reading operator()(const midad::Features& input) const {
    midad::Reading best;
    for (size_t class_index = 0; class_index < classes.size(); ++class_index) {
      double squared_distance = 0;
      for (size_t i = 0; i < input.size(); ++i) squared_distance += std::pow(input[i] - means.at(class_index).at(i), 2);
      const double confidence = 1 / (1 + squared_distance);
      if (confidence > best.confidence) best = {classes[class_index], confidence};
    }
    return best;
  }

  void fit(const midad::Samples<midad::Features>& training) {
    std::map<std::string, std::vector<midad::Features>> features_by_label;
    for (const auto& [input, label] : training.all()) features_by_label[label].push_back(input);
    for (const auto& [label, inputs] : features_by_label) {
      classes.push_back(label);
      auto& mean = means.emplace_back(inputs[0].size());
      for (const midad::Features& input : inputs) {
        for (size_t i = 0; i < input.size(); ++i) mean.at(i) += input[i] / static_cast<float>(inputs.size());
      }
    }
  }

  void save(midad::State& state) const { state.set("classes", classes).set("means", means); }
  void load(const midad::State& state) {
    classes = state.get<decltype(classes)>("classes");
    means = state.get<decltype(means)>("means");
  }
};
MIDAD_PLUGIN(NearestMean)
