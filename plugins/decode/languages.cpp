#include "decode/languages.hpp"

#include <format>
#include <midad/services.hpp>
#include <ranges>
#include <unordered_map>

#include "lib/text/bidi.hpp"

namespace midad {
namespace {

/// Minimum interpolation weight of an existing model, since later documents may differ from the validation data.
constexpr double min_existing_weight = 0.25;

char32_t to_lower_case(char32_t character) { return static_cast<char32_t>(u_tolower(static_cast<UChar32>(character))); }

PackedNGrams::Context make_start_context(const Language& language) {
  PackedNGrams::Context context;
  language.ngrams.advance(context, U' ');
  return context;
}

/// The log-likelihood, with a floor for recognition errors and a penalty for another language's yeh and kaf.
double score_sample(const Language& language, std::u32string_view text) {
  constexpr size_t order = 6;
  constexpr float min_log_probability = -8, variant_penalty = 1;
  const Orthography orthography = get_orthography(language.code);
  PackedNGrams::Context context = make_start_context(language);
  double sum = 0;
  char32_t previous = U' ';
  for (const char32_t original : text) {
    const char32_t character = to_orthography(original, orthography);
    sum += std::max(language.ngrams.advance(context, previous == U' ' ? character : to_lower_case(character), order),
                    min_log_probability);
    if (character != original) sum -= variant_penalty;
    previous = character;
  }
  return sum;
}

bool is_mostly_rtl(std::u32string_view text) {
  return 2 * std::ranges::count_if(text, is_right_to_left) > std::ranges::count_if(text, is_letter);
}

/// Replaces all but the most frequent characters with separators, so that a symbol fits into a byte.
void remove_rare_characters(std::vector<std::u32string>& lines, const std::string& code) {
  constexpr size_t max_symbol_count = 200;
  std::unordered_map<char32_t, size_t> counts;
  for (const char32_t character : lines | std::views::join) ++counts[character];
  if (counts.size() <= max_symbol_count) return;
  auto sorted_counts = counts | std::views::values | std::ranges::to<std::vector>();
  std::ranges::sort(sorted_counts, std::greater());
  size_t total_count = 0, removed_count = 0;
  for (char32_t& character : lines | std::views::join) {
    ++total_count;
    if (counts[character] > sorted_counts[max_symbol_count]) continue;
    character = 0;
    ++removed_count;
  }
  if (100 * removed_count > total_count) {
    throw Error(std::format("the text in \"{0}\" has more than {1} common characters; remove .{0} from its file names",
                            code, max_symbol_count),
                MIDAD_LIMIT_EXCEEDED);
  }
}

NGrams interpolate(const NGrams& existing, const NGrams& added, std::span<const std::u32string> validation_lines) {
  return NGrams::interpolate(
      existing, added,
      std::max(NGrams::fit_interpolation_weight(existing, added, validation_lines), min_existing_weight));
}

}  // namespace

LanguageSet::LanguageSet(const Value& state) {
  if (state["ngrams"]) domain_ = NGrams(state["ngrams"]);
  domain_vocabulary_ = Vocabulary(state["words"]);
  if (state["domain_share"]) domain_weight_ = state["domain_share"].number();
  if (!(domain_weight_ >= 0 && domain_weight_ <= 1)) throw Error("the stored language model is corrupt");
  const Value& stored = state["languages"];
  for (size_t i = 0; i < stored.size(); ++i) {
    const Value& entry = stored.items()[i];
    languages_.push_back({std::string(stored.name(i)), entry["right_to_left"].flag(), PackedNGrams(entry["ngrams"]),
                          Vocabulary(entry["words"])});
  }
}

void LanguageSet::save(State& state, bool is_quantized) const {
  if (!domain_.empty()) state.set("ngrams", domain_.serialize(is_quantized));
  if (domain_vocabulary_.get_stored()) state.set("words", domain_vocabulary_.get_stored());
  if (languages_.empty()) return;
  Record stored;
  for (const Language& language : languages_)
    stored.set(language.code, Record()
                                  .set("right_to_left", language.is_rtl)
                                  .set("ngrams", language.ngrams.get_stored())
                                  .set("words", language.vocabulary.get_stored()));
  state.set("languages", stored).set("domain_share", domain_weight_);
}

std::vector<const Language*> LanguageSet::detect_languages(std::span<const LanguageSample> lines) const {
  constexpr double max_page_log_odds = 15;
  const size_t language_count = languages_.size();
  std::vector<const Language*> detected(lines.size());
  std::vector<double> line_scores(lines.size() * language_count), page_scores(language_count);
  parallel_for(lines.size(), [&](size_t line) {
    const LanguageSample& sample = lines[line];
    if (!sample.requested_language.empty()) {
      const auto found = std::ranges::find(languages_, sample.requested_language, &Language::code);
      if (found == languages_.end()) {
        std::string codes;
        for (const Language& language : languages_) codes += ", " + language.code;
        throw Error(std::format("the model has no language \"{}\"; set \"language\" to auto{}",
                                sample.requested_language, codes));
      }
      if (found->is_rtl == sample.is_rtl) detected[line] = &*found;
    }
    for (size_t i = 0; i < language_count && !detected[line]; ++i) {
      if (languages_[i].is_rtl == sample.is_rtl)
        line_scores[line * language_count + i] = score_sample(languages_[i], sample.text);
    }
  });
  // The prior grows with vocabulary size, to offset the advantage of small, flat models on misrecognised lines.
  constexpr double prior_exponent = 6;
  for (size_t i = 0; i < language_count; ++i)
    page_scores[i] = prior_exponent * std::log1p(static_cast<double>(languages_[i].vocabulary.size()));
  for (size_t i = 0; i < line_scores.size(); ++i) page_scores[i % language_count] += line_scores[i];
  for (size_t line = 0; line < lines.size(); ++line) {
    auto candidates = std::views::iota(size_t{0}, language_count) |
                      std::views::filter([&](size_t i) { return languages_[i].is_rtl == lines[line].is_rtl; });
    if (detected[line] || candidates.empty()) continue;
    const size_t page_language = std::ranges::max(candidates, {}, [&](size_t i) { return page_scores[i]; });
    detected[line] = &languages_[std::ranges::max(candidates, {}, [&](size_t i) {
      return line_scores[line * language_count + i] +
             std::max(page_scores[i] - page_scores[page_language], -max_page_log_odds);
    })];
  }
  return detected;
}

void LanguageSet::add_text(const std::string& code, std::vector<std::u32string> lines, int order,
                           size_t max_ngram_count, std::span<const std::u32string> validation_lines) {
  if (code.empty()) {
    NGrams added = NGrams::estimate(lines, order, max_ngram_count);
    domain_ = domain_.empty() ? std::move(added) : interpolate(domain_, added, validation_lines);
    domain_vocabulary_.add_words(lines);
    return;
  }
  remove_rare_characters(lines, code);
  const NGrams added = NGrams::estimate(lines, order, max_ngram_count);
  const auto existing = std::ranges::find(languages_, code, &Language::code);
  if (existing != languages_.end()) {
    existing->ngrams = PackedNGrams(interpolate(NGrams(existing->ngrams.get_stored()), added, validation_lines));
    existing->vocabulary.add_words(lines);
  } else {
    const bool is_rtl = is_mostly_rtl(lines | std::views::join | std::ranges::to<std::u32string>());
    languages_.push_back({code, is_rtl, PackedNGrams(added)});
    languages_.back().vocabulary.add_words(lines);
  }
}

void LanguageSet::fit_domain_weight(std::span<const std::u32string> validation_lines) {
  if (domain_.empty() || languages_.empty()) return;
  std::vector<double> odds;
  for (const std::u32string& line : validation_lines) {
    const Language* const language = detect_languages(std::array{LanguageSample{line, is_mostly_rtl(line)}})[0];
    if (!language) continue;
    PackedNGrams::Context context = make_start_context(*language);
    NGrams::Prediction domain{domain_.get_start_state(), 0};
    for (const char32_t character : line) {
      domain = domain_.predict(domain.state, character);
      odds.push_back(std::exp(domain.log_probability - language->ngrams.advance(context, character)));
    }
  }
  domain_weight_ = 1 - std::max(NGrams::estimate_interpolation_weight(odds), min_existing_weight);
}

MixtureCursor::MixtureCursor(const LanguageSet& set, const Language* language, bool swaps_case)
    : language_(language),
      domain_(set.get_domain()),
      domain_vocabulary_(set.get_domain_vocabulary()),
      domain_weight_(static_cast<float>(set.get_domain_weight())),
      swaps_case_(swaps_case),
      states_{{language ? make_start_context(*language) : PackedNGrams::Context(), domain_.get_start_state()}} {}

bool MixtureCursor::is_out_of_vocabulary(WordHash word) const {
  return language_ && !word.empty() && !language_->vocabulary.contains(word) && !domain_vocabulary_.contains(word);
}

NGrams::Prediction MixtureCursor::predict(int state, char32_t character) const {
  constexpr float out_of_vocabulary_penalty = 3;
  character = mask_digit(character);
  Contexts next = states_[static_cast<size_t>(state)];
  float log_probability = 0;
  if (language_) {
    const char32_t swapped = !swaps_case_ ? character
                             : is_upper_case(character)
                                 ? to_lower_case(character)
                                 : static_cast<char32_t>(u_toupper(static_cast<UChar32>(character)));
    log_probability = language_->ngrams.advance(next.language, swapped);
  }
  if (!domain_.empty()) {
    const NGrams::Prediction domain = domain_.predict(next.domain, character);
    next.domain = domain.state;
    log_probability =
        language_ ? std::log(std::lerp(std::exp(log_probability), std::exp(domain.log_probability), domain_weight_))
                  : domain.log_probability;
  }
  if (!next.word.append(character) && is_out_of_vocabulary(std::exchange(next.word, {})))
    log_probability -= out_of_vocabulary_penalty;
  states_.push_back(next);
  return {static_cast<int>(states_.size() - 1), log_probability};
}

}  // namespace midad
