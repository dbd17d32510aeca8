// The decoder with trained n-gram models.
#include <atomic>
#include <filesystem>
#include <format>
#include <map>
#include <midad/edit_distance.hpp>
#include <midad/extensions.hpp>
#include <midad/plugin.hpp>

#include "decode/common_phrases.hpp"
#include "decode/frames.hpp"
#include "decode/line_decoder.hpp"
#include "lib/classification/logistic.hpp"
#include "lib/files/files.hpp"

namespace midad {
namespace {

using ConfidenceModel = LogisticModel<WordFeatures::count>;

constexpr double min_character_log_probability = -7;

/// Scales the weight linearly with `uncertainty` up to `full_uncertainty`, so that the language model has little effect
/// on confidently recognised text, which may be in an unsupported language.
FusionWeights scale_fusion_weights(const FusionWeights& fitted_weights, double uncertainty, double full_uncertainty) {
  return {fitted_weights.weight * std::min(uncertainty / full_uncertainty, 1.0), fitted_weights.bonus,
          min_character_log_probability};
}

std::u32string mask_digits(std::string_view text) {
  std::u32string characters = code_points(text);
  std::ranges::transform(characters, characters.begin(), mask_digit);
  return characters;
}

/// The LANG of NAME.LANG.txt, or an empty string.
std::string parse_language_code(const std::filesystem::path& path) {
  const std::string extension = get_extension(path.stem());
  return extension.size() > 1 && is_language_code(extension.substr(1)) ? extension.substr(1) : "";
}

/// Text that is estimated as one model.
struct TextGroup {
  enum class Kind { corpus, labels, generated } kind;
  std::string language;

  auto operator<=>(const TextGroup&) const = default;
};

std::map<TextGroup, std::vector<Document>> group_documents(const Samples<Scores>& training) {
  using enum TextGroup::Kind;
  std::map<std::pair<std::string, TextGroup::Kind>, Document> lines_by_source;
  for (size_t i = 0; i < training.size(); ++i) {
    const Value truth = training.truth(i);
    const auto kind = truth["corpus"] ? corpus : truth["generated"] ? generated : labels;
    lines_by_source[{std::string(truth[truth["source"] ? "source" : "name"].text()), kind}].push_back(
        mask_digits(truth["text"].text()));
  }
  // Paths that resolve to one file are one document.
  std::map<TextGroup, std::map<std::filesystem::path, Document>> documents_by_file;
  for (auto& [key, lines] : lines_by_source) {
    const auto& [source, kind] = key;
    std::error_code error;
    const auto file = std::filesystem::canonical(source, error);
    documents_by_file[{kind, kind == corpus ? parse_language_code(source) : ""}]
                     [error ? std::filesystem::path(source) : file]
                         .append_range(std::move(lines));
  }
  std::map<TextGroup, std::vector<Document>> groups;
  for (auto& [group, files] : documents_by_file) {
    for (auto& [file, document] : files) groups[group].push_back(std::move(document));
  }
  return groups;
}

class LanguageModel {
 public:
  static constexpr auto name = "language_model";
  static constexpr auto summary =
      "Beam search with character n-grams of the page's language, trained on labels and text files.";
  static constexpr uint32_t flags = MIDAD_LEARNS_TEXT | MIDAD_FINE_TUNES | MIDAD_PAGE_BATCH;
  using Extensions = ExtensionList<ExporterExtension>;

  void declare(Params& p) {
    options_.declare(p);
    p.add("order", order_, "Maximum n-gram length in characters.").range(1, PackedNGrams::max_order);
    p.add("size", max_ngram_count_, "Maximum n-gram count for the labels, and for each language's text files.")
        .range(100, 5e7)
        .per_training();
    p.add("min_documents", min_documents_,
          "Minimum number of files in which a word or phrase must occur to be counted. Use 1 for public text only: the "
          "model then reveals it.")
        .range(1, 1e6)
        .per_training();
    p.add("weight", configured_weights_.weight,
          "Weight of the language model's log-probability; -1 uses the weight fitted on the validation set.")
        .range(-1, 5)
        .tunable();
    p.add("bonus", configured_weights_.bonus,
          "Insertion bonus, added to each character's log-probability. Applies if `weight` is not -1.")
        .range(-10, 10)
        .tunable();
  }

  Batch<Reading> operator()(const Batch<Scores>& lines) const {
    Batch<Reading> readings(lines.size());
    if (!confidence_model_) {
      parallel_for(lines.size(), [&](size_t i) { readings[i] = decode_unconstrained(lines[i]); });
      return readings;
    }
    std::vector<LanguageSample> samples;
    for (const Scores& line : lines)
      samples.emplace_back(make_language_sample(line)).requested_language = line.language;
    const std::vector<const Language*> detected = languages_.detect_languages(samples);
    parallel_for(lines.size(), [&](size_t i) {
      readings[i] = decode_line({lines[i], samples[i], languages_, detected[i], unifies_variants_, options_.beam});
    });
    return readings;
  }

  void fit(const Samples<Scores>& training, const Samples<Scores>& validation) {
    std::vector<std::u32string> validation_lines(validation.size());
    for (size_t i = 0; i < validation.size(); ++i) validation_lines[i] = mask_digits(validation.label(i));
    fit_texts(group_documents(training), validation_lines);
    is_quantized_ = false;
    if (!confidence_model_) confidence_model_ = {ConfidenceModel::Vector::Unit(WordFeatures::posterior_logit)};
    if (validation.size() == 0) return;
    fit_unification(validation);
    if (!languages_.empty()) fit_fusion_weights(validation);
    fit_confidence(validation);
  }

  void save(State& state) const {
    languages_.save(state, is_quantized_);
    state.set("weight", fitted_weights_.weight).set("bonus", fitted_weights_.bonus);
    if (!confidence_model_) return;
    state.set("unify_variants", unifies_variants_)
        .set("confidence", std::vector<double>(confidence_model_->weights.begin(), confidence_model_->weights.end()));
  }
  void load(const State& state) {
    const Value stored = state;
    languages_ = LanguageSet(stored);
    fitted_weights_ = {state.get<double>("weight"), state.get<double>("bonus")};
    if (!(std::abs(fitted_weights_.weight) <= 5 && std::abs(fitted_weights_.bonus) <= 10))
      throw Error("the stored language model is corrupt");
    confidence_model_.reset();
    if (!stored["confidence"]) return;
    unifies_variants_ = state.get<bool>("unify_variants");
    const auto coefficients = state.get<std::vector<double>>("confidence");
    if (coefficients.size() != WordFeatures::count || !ConfidenceModel::Vector(coefficients.data()).allFinite())
      throw Error("the stored confidence model is corrupt");
    confidence_model_ = {ConfidenceModel::Vector(coefficients.data())};
  }
  bool convert(const Conversion& conversion) {
    if (conversion.precision != "int8") return false;
    is_quantized_ = true;
    return true;
  }

 private:
  static constexpr size_t max_validation_lines = 3000;

  /// Decodes with a state of Midad 0.2, whose weight and calibration were fitted to an unconstrained search.
  Reading decode_unconstrained(const Scores& scores) const {
    const FusionWeights fusion_weights = configured_weights_.weight < 0
                                             ? scale_fusion_weights(fitted_weights_, compute_uncertainty(scores), 0.25)
                                             : configured_weights_;
    return options_.make_reading(scores, search_line(scores, languages_.get_domain(), fusion_weights, options_.beam));
  }

  static FusionWeights scale_for_line(const FusionWeights& fitted_weights, const LineDecoder& decoder) {
    return scale_fusion_weights(fitted_weights, decoder.get_uncertainty(), 0.1);
  }

  Reading decode_line(const LineDecoder& decoder) const {
    const FusionWeights fusion_weights =
        configured_weights_.weight < 0
            ? scale_for_line(fitted_weights_, decoder)
            : FusionWeights{configured_weights_.weight, configured_weights_.bonus, min_character_log_probability};
    const std::vector<Emission> path = decoder.find_best_path(fusion_weights);
    std::vector<double> confidences(path.size());
    double line_confidence = 1;
    for (const WordFeatures& word : decoder.compute_word_features(path, fusion_weights)) {
      const double confidence =
          std::min(word.max_confidence, confidence_model_.value().predict(ConfidenceModel::Vector(word.values.data())));
      std::ranges::fill(std::span(confidences).subspan(word.span.begin_character, word.span.character_count),
                        confidence);
      line_confidence *= confidence;
    }
    Reading reading = assemble_reading(decoder.get_scores(), path, confidences, line_confidence);
    if (options_.candidate_count > 1)
      reading.candidates =
          options_.make_reading(decoder.get_scores(), decoder.find_alternatives(path, fusion_weights)).candidates;
    return reading;
  }

  void fit_texts(std::map<TextGroup, std::vector<Document>> groups, std::span<const std::u32string> validation_lines) {
    const auto has_images = [](const auto& entry) { return entry.first.kind != TextGroup::Kind::corpus; };
    for (auto& [group, documents] : groups) {
      // Generated lines are a noisy copy of a corpus, so they are used only if there is no other text.
      if (group.kind == TextGroup::Kind::generated && (groups.size() > 1 || !languages_.empty())) continue;
      const size_t document_count = documents.size();
      std::vector<std::u32string> lines = extract_common_phrases(std::move(documents), min_documents_);
      if (!lines.empty()) {
        languages_.add_text(group.language, std::move(lines), order_, max_ngram_count_, validation_lines);
        continue;
      }
      const std::string message = std::format(
          "no word occurs in {} of the {} file(s) of {}, so the language model learns nothing from them. If the model "
          "may reveal their text, add --set language_model.min_documents=1",
          min_documents_, document_count, group.kind == TextGroup::Kind::corpus ? "text" : "labels");
      // An error after a network's training would discard the trained weights.
      if (std::ranges::none_of(groups, has_images)) throw Error(message);
      log("midad: " + message);
    }
    languages_.fit_domain_weight(validation_lines);
  }

  LineDecoder make_decoder(const Scores& line, bool unifies_variants) const {
    LanguageSample sample = make_language_sample(line);
    sample.requested_language = line.language;
    return {line, sample, languages_, languages_.detect_languages({&sample, 1})[0], unifies_variants, options_.beam};
  }

  /// Disables unification if the labels encode yeh, kaf or digits against their language's convention.
  void fit_unification(const Samples<Scores>& validation) {
    std::array<std::atomic<size_t>, 2> error_counts{};
    parallel_for(std::min(validation.size(), max_validation_lines), [&](size_t line) {
      const Scores scores = validation.input(line);
      for (const bool is_unified : {false, true}) {
        const LineDecoder decoder = make_decoder(scores, is_unified);
        error_counts[is_unified] += edit_distance(code_points(validation.label(line)),
                                                  decode_text(decoder.get_scores(), decoder.find_best_path({0, 0})));
      }
    });
    unifies_variants_ = 100 * error_counts[true] <= 102 * error_counts[false];
  }

  /// Grid search for the fewest character errors. The lowest weight breaks ties.
  void fit_fusion_weights(const Samples<Scores>& validation) {
    std::vector<FusionWeights> grid{{0, 2}};
    for (const double weight : {0.2, 0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.4}) {
      for (const double bonus : {2.0, 3.0, 4.0}) grid.push_back({weight, bonus});
    }
    std::vector<std::atomic<size_t>> error_counts(grid.size());
    parallel_for(std::min(validation.size(), max_validation_lines), [&](size_t line) {
      const LineDecoder decoder = make_decoder(validation.input(line), unifies_variants_);
      const std::u32string label = code_points(validation.label(line));
      for (size_t i = 0; i < grid.size(); ++i) {
        const std::vector<Emission> path = decoder.find_best_path(scale_for_line(grid[i], decoder));
        error_counts[i] += edit_distance(label, decode_text(decoder.get_scores(), path));
      }
    });
    const auto best = std::ranges::min_element(error_counts, {}, [](const auto& count) { return count.load(); });
    fitted_weights_ = grid[static_cast<size_t>(best - error_counts.begin())];
    log(std::format("Validation character errors: {} with the language model, {} without.", best->load(),
                    error_counts[0].load()));
  }

  void fit_confidence(const Samples<Scores>& validation) {
    std::vector<std::vector<ConfidenceModel::Example>> examples_by_line(
        std::min(validation.size(), max_validation_lines));
    parallel_for(examples_by_line.size(), [&](size_t line) {
      const LineDecoder decoder = make_decoder(validation.input(line), unifies_variants_);
      const std::u32string label = fold_conventions(code_points(validation.label(line)));
      const FusionWeights fusion_weights = scale_for_line(fitted_weights_, decoder);
      const std::vector<Emission> path = decoder.find_best_path(fusion_weights);
      for (const WordFeatures& word : decoder.compute_word_features(path, fusion_weights)) {
        if (word.max_confidence == 0) continue;
        const std::u32string text = fold_conventions(decode_text(decoder.get_scores(), word.span.get_emissions(path)));
        examples_by_line[line].push_back(
            {ConfidenceModel::Vector(word.values.data()), std::ranges::contains(words_of(label), text)});
      }
    });
    std::vector<ConfidenceModel::Example> examples;
    for (const auto& words : examples_by_line) examples.append_range(words);
    confidence_model_.value().fit(examples, ConfidenceModel::Vector::Constant(10));
  }

  SearchOptions options_{.beam = {24, 10}};
  int order_ = 7;
  size_t max_ngram_count_ = 200'000, min_documents_ = 3;
  FusionWeights configured_weights_{-1, 2}, fitted_weights_{0.65, 3};
  LanguageSet languages_;
  std::optional<ConfidenceModel> confidence_model_;  ///< Absent from a state of Midad 0.2.
  bool unifies_variants_ = true, is_quantized_ = false;
};

}  // namespace

MIDAD_PLUGIN(LanguageModel)

}  // namespace midad
