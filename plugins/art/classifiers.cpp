// Fuzzy ART and Fuzzy ARTMAP as classifiers.
#include <format>
#include <midad/plugin.hpp>

#include "art/categories.hpp"
#include "lib/classification/ranking.hpp"

namespace midad {
namespace {

/// Categories and their class labels.
struct Module {
  Categories categories;
  std::vector<int> labels;

  Module() = default;
  Module(const Value& stored, const ClassTable& classes)
      : categories(stored["categories"]), labels(stored["labels"].as<std::vector<int>>()) {
    if (labels.size() != categories.size()) throw Error("the stored categories are incomplete");
    classes.check_indices(labels);
  }
  operator Value() const { return Record().set("categories", categories).set("labels", labels); }
};

/// Base of both classifiers.
class ArtClassifier {
 public:
  static constexpr uint32_t flags = MIDAD_FINE_TUNES;

 protected:
  /// Averages the modules' class probabilities, which follow from each class's best choice value.
  Reading classify(std::span<const Module> modules, const Features& input) const {
    std::vector<double> scores(classes_.size()), costs;
    size_t rejection_count = 0;
    for (const Module& module : modules) {
      costs.assign(classes_.size(), std::numeric_limits<double>::infinity());
      const bool has_resonance = module.categories.update_class_costs(input, settings_, module.labels, costs);
      rejection_count += !has_resonance && module.categories.is_full(settings_);
      convert_distances_to_probabilities(costs);
      for (size_t i = 0; i < scores.size(); ++i) scores[i] += costs[i] / static_cast<double>(modules.size());
    }
    Reading reading = rank_classes(classes_.get_names(), scores);
    reading.rejected = 2 * rejection_count > modules.size();
    return reading;
  }

  /// If the vigilance is unset, chooses it so that a hyperbox may span `distance_fraction` of the mean distance between
  /// two samples.
  void choose_vigilance(double distance_fraction, const std::vector<Samples<Features>::Sample>& samples) {
    if (settings_.vigilance >= 0) return;
    double mean_distance = 0;
    for (size_t i = 1; i < samples.size(); ++i) {
      const Features &a = samples[i - 1].input, &b = samples[i].input;
      check_feature_count(b.size(), a.size());
      for (size_t k = 0; k < a.size(); ++k)
        mean_distance += std::abs(a[k] - b[k]) / static_cast<double>(a.size() * (samples.size() - 1));
    }
    settings_.vigilance = 1 - distance_fraction * mean_distance;
  }

  void log_summary(const Module& module, size_t skipped_count) const {
    log(std::format("{} categories at vigilance {:f}{}.", module.categories.size(), settings_.vigilance,
                    skipped_count > 0 ? std::format("; {} samples were skipped at capacity", skipped_count) : ""));
  }

  State& save_common_state(State& state) const {
    return state.set("classes", classes_.get_names()).set("vigilance", settings_.vigilance);
  }
  void load_common_state(const State& state) {
    classes_ = state.get<ClassTable>("classes");
    if (settings_.vigilance < 0) settings_.vigilance = state.get<double>("vigilance");
  }

  ArtSettings settings_;
  ClassTable classes_;
};

class FuzzyArt : public ArtClassifier {
 public:
  static constexpr auto name = "fuzzy_art";
  static constexpr auto summary =
      "Unsupervised clustering; each category is labelled with the majority class of its samples.";

  void declare(Params& p) { settings_.declare(p); }

  Reading operator()(const Features& input) const { return classify({&module_, 1}, input); }

  void fit(const Samples<Features>& training) {
    size_t skipped_count = 0;
    for (int epoch = 0; epoch < settings_.epochs && !cancelled(); ++epoch) {
      const auto samples = training.all(static_cast<uint32_t>(epoch));
      choose_vigilance(0.45, samples);
      for (const auto& [input, label] : samples) {
        if (module_.categories.size() == 0) module_.categories = Categories(input.size());
        const auto category = module_.categories.learn(input, settings_, [](size_t) { return true; });
        skipped_count += !category;
        if (category) ++member_counts_[{static_cast<int>(*category), classes_.add(label)}];
      }
    }
    module_.labels.resize(module_.categories.size());
    std::vector<int> max_counts(module_.labels.size());
    for (const auto& [key, count] : member_counts_) {
      const auto category = static_cast<size_t>(key.first);
      if (count > max_counts.at(category)) module_.labels[category] = key.second;
      max_counts[category] = std::max(max_counts[category], count);
    }
    log_summary(module_, skipped_count);
  }

  void save(State& state) const {
    std::vector<int> member_counts;
    for (const auto& [key, count] : member_counts_)
      member_counts.insert(member_counts.end(), {key.first, key.second, count});
    save_common_state(state).set("module", module_).set("members", member_counts);
  }
  void load(const State& state) {
    load_common_state(state);
    module_ = Module(state.get<Value>("module"), classes_);
    const auto member_counts = state.get<std::vector<int>>("members");
    for (size_t i = 0; i + 2 < member_counts.size(); i += 3) {
      classes_.check_indices({&member_counts[i + 1], 1});
      member_counts_[{member_counts[i], member_counts[i + 1]}] = member_counts[i + 2];
    }
  }

 private:
  Module module_;
  std::map<std::pair<int, int>, int> member_counts_;  ///< Sample counts by (category, class).
};

class FuzzyArtmap : public ArtClassifier {
 public:
  static constexpr auto name = "fuzzy_artmap";
  static constexpr auto summary = "Supervised Fuzzy ART with match tracking.";

  void declare(Params& p) {
    settings_.declare(p);
    p.add("voters", voter_count_, "Number of networks, which are trained on different sample orders and averaged.")
        .range(1, 101);
  }

  Reading operator()(const Features& input) const { return classify(modules_, input); }

  void fit(const Samples<Features>& training) {
    modules_.resize(static_cast<size_t>(voter_count_));
    std::vector<size_t> skipped_counts(modules_.size());
    for (int epoch = 0; epoch < settings_.epochs && !cancelled(); ++epoch) {
      const auto samples = training.all(static_cast<uint32_t>(epoch));
      choose_vigilance(0.9, samples);
      std::vector<int> labels(samples.size());
      std::ranges::transform(samples, labels.begin(), [&](const auto& sample) { return classes_.add(sample.label); });
      parallel_for(modules_.size(), [&](size_t voter) {
        const std::vector<size_t> permutation = Random(voter).permutation(samples.size());
        for (size_t i = 0; i < samples.size(); ++i) {
          const size_t sample = voter == 0 ? i : permutation[i];
          skipped_counts[voter] += !learn_sample(modules_[voter], samples[sample].input, labels[sample]);
        }
      });
    }
    log_summary(modules_[0], skipped_counts[0]);
  }

  void save(State& state) const { save_common_state(state).set("voters", modules_); }
  void load(const State& state) {
    load_common_state(state);
    modules_.clear();
    for (const Value& stored : state.get<std::vector<Value>>("voters")) modules_.emplace_back(stored, classes_);
  }

 private:
  bool learn_sample(Module& module, const Features& input, int label) const {
    if (module.labels.empty()) module.categories = Categories(input.size());
    const auto category =
        module.categories.learn(input, settings_, [&](size_t candidate) { return module.labels[candidate] == label; });
    if (category == module.labels.size()) module.labels.push_back(label);
    return category.has_value();
  }

  int voter_count_ = 5;
  std::vector<Module> modules_;
};

}  // namespace

MIDAD_PLUGIN(FuzzyArt, FuzzyArtmap)

}  // namespace midad
