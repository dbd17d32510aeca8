#include "decode/line_decoder.hpp"

#include <ranges>

#include "decode/frames.hpp"

namespace midad {
namespace {

/// A number, an identifier, an e-mail address or a URL.
bool is_code(std::u32string_view word) {
  return std::ranges::any_of(word, is_digit) || word.find_first_of(U"@_\\") != std::u32string_view::npos ||
         word.starts_with(U"www.") || (word.contains(U'/') && word.find_first_of(U".:") < word.size() - 1);
}

size_t count_letters(std::u32string_view text, bool is_rtl) {
  return static_cast<size_t>(std::ranges::count_if(
      text, [&](char32_t character) { return is_letter(character) && is_right_to_left(character) == is_rtl; }));
}

bool has_opposite_direction(std::u32string_view word, bool is_rtl) {
  return count_letters(word, !is_rtl) > count_letters(word, is_rtl);
}

double compute_logit(double log_probability) {
  constexpr double limit = 9;
  return std::clamp(log_probability - std::log(std::max(-std::expm1(log_probability), 1e-9)), -limit, limit);
}

}  // namespace

double compute_uncertainty(const Scores& scores) {
  const Grid<float>& frames = scores.log_probabilities;
  double error_count = 0, character_count = 1e-9;
  for (int frame = 0; frame < frames.height(); ++frame) {
    const float* const row = frames.row(frame);
    error_count += 1 - std::exp(row[0] > -0.5F ? row[0] : *std::max_element(row, row + frames.width()));
    character_count += 1 - std::exp(row[0]);
  }
  return std::max(error_count / character_count, 0.0);
}

LanguageSample make_language_sample(const Scores& scores) {
  std::u32string text = decode_greedy_characters(scores);
  const bool has_base_direction =
      2 * count_letters(text, scores.right_to_left) >= count_letters(text, !scores.right_to_left);
  const bool is_rtl = scores.right_to_left == has_base_direction;
  for (char32_t& character : text) {
    if (character != U'\'' && !(is_letter(character) && is_right_to_left(character) == is_rtl)) character = U' ';
  }
  if (is_rtl) std::ranges::reverse(text);
  return {collapse_spaces(text), is_rtl};
}

LineDecoder::LineDecoder(const Scores& scores, const LanguageSample& sample, const LanguageSet& set,
                         const Language* language, bool unifies_variants, BeamSettings settings)
    : scores_(scores),
      set_(set),
      language_(language),
      settings_(settings),
      characters_(get_label_characters(scores)),
      is_rtl_(sample.is_rtl) {
  const auto upper_count = static_cast<size_t>(std::ranges::count_if(sample.text, is_upper_case));
  is_upper_case_ = upper_count > 1 && 3 * upper_count > 2 * count_letters(sample.text, is_rtl_);
  std::vector<int> best_labels = find_best_labels(scores.log_probabilities);
  if (unifies_variants) {
    scores_.log_probabilities = unify_variants(scores, collapse_labels(best_labels),
                                               language ? get_orthography(language->code) : Orthography::none);
    if (scores_.log_probabilities.data() != scores.log_probabilities.data())
      best_labels = find_best_labels(scores_.log_probabilities);
  }
  uncertainty_ = compute_uncertainty(scores_);
  greedy_path_ = collapse_labels(best_labels);
  constrain_frames(best_labels);
}

std::u32string LineDecoder::get_word_text(std::span<const Emission> path, const WordSpan& word) const {
  std::u32string text;
  for (const Emission& emission : word.get_emissions(path)) text += characters_[static_cast<size_t>(emission.label)];
  return text;
}

bool LineDecoder::is_protected(const WordSpan& word) const {
  constexpr double word_threshold = 0.98, name_threshold = 0.8, other_script_threshold = 0.5;
  const std::u32string text = get_word_text(greedy_path_, word);
  const bool is_other_script = has_opposite_direction(text, is_rtl_);
  if (is_code(text) || text.contains(honorific_ligature) || (is_other_script && text.size() > 2)) return true;
  const double threshold = is_other_script                            ? other_script_threshold
                           : std::ranges::any_of(text, is_upper_case) ? name_threshold
                                                                      : word_threshold;
  return word.compute_log_likelihood(scores_.log_probabilities, greedy_path_) >= std::log(threshold);
}

void LineDecoder::constrain_frames(const std::vector<int>& best_labels) {
  const Grid<float>& frames = scores_.log_probabilities;
  const auto is_reserved = [](char32_t character) { return is_digit(character) || character == unknown_character; };
  std::vector<bool> is_fixed(best_labels.size());
  bool has_unprotected_word = greedy_path_.empty();
  for (const WordSpan& word : split_words(scores_, greedy_path_)) {
    if (is_protected(word)) {
      std::fill(is_fixed.begin() + word.begin_frame, is_fixed.begin() + word.end_frame, true);
    } else {
      has_unprotected_word = true;
    }
  }
  if (!has_unprotected_word) return;

  std::vector<size_t> reserved_labels;
  for (size_t label = 1; label < characters_.size(); ++label) {
    if (is_reserved(characters_[label])) reserved_labels.push_back(label);
  }
  Grid<float>& constrained = constrained_frames_.emplace(copy_frames(frames));
  for (size_t frame = 0; frame < best_labels.size(); ++frame) {
    float* const row = constrained.row(static_cast<int>(frame));
    const auto best = static_cast<size_t>(best_labels[frame]);
    if (is_fixed[frame] || is_reserved(characters_[best])) {
      std::fill_n(row, characters_.size(), -HUGE_VALF);
      row[best] = 0;
    } else {
      for (const size_t label : reserved_labels) row[label] = -HUGE_VALF;
    }
  }
}

std::vector<Emission> LineDecoder::find_best_path(FusionWeights fusion_weights) const {
  if (!constrained_frames_) return greedy_path_;
  const auto hypotheses = search_line(orient_frames(*constrained_frames_), make_cursor(), fusion_weights, settings_);
  return hypotheses.empty() ? greedy_path_ : hypotheses[0].path;
}

std::vector<Hypothesis> LineDecoder::find_alternatives(const std::vector<Emission>& best,
                                                       FusionWeights fusion_weights) const {
  std::vector<Hypothesis> hypotheses =
      search_line(orient_frames(scores_.log_probabilities), make_cursor(), fusion_weights, settings_);
  const auto best_position = std::ranges::find_if(hypotheses, [&](const Hypothesis& hypothesis) {
    return std::ranges::equal(hypothesis.path, best, {}, &Emission::label, &Emission::label);
  });
  if (best_position == hypotheses.end()) return {{best, 0, 0}};
  hypotheses.erase(hypotheses.begin(), best_position);
  return hypotheses;
}

std::vector<WordFeatures> LineDecoder::compute_word_features(std::span<const Emission> path,
                                                             FusionWeights fusion_weights) const {
  constexpr double min_certain_log_probability = -0.002, typical_log_probability = -2, min_log_probability = -15;
  const Grid<float>& frames = scores_.log_probabilities;
  const MixtureCursor cursor = make_cursor();
  LanguageScorer scorer(cursor, fusion_weights, orient_frames(frames));

  // For each emission: the model's state before it, and its log-probability.
  std::vector<NGrams::Prediction> predictions(path.size());
  int state = MixtureCursor::get_start_state();
  for (size_t i = 0; i < path.size(); ++i) {
    const size_t index = is_rtl_ ? path.size() - 1 - i : i;
    const auto next = cursor.predict(state, scorer.characters[static_cast<size_t>(path[index].label)]);
    predictions[index] = {std::exchange(state, next.state), next.log_probability};
  }
  if (cursor.empty()) scorer.fusion_weights.weight = 0;

  std::vector<WordFeatures> words;
  for (const WordSpan& span : split_words(scores_, path)) {
    const std::u32string text = get_word_text(path, span);
    const bool is_prose =
        !is_code(text) && !text.contains(honorific_ligature) && !has_opposite_direction(text, is_rtl_);
    const double network_score = std::max(span.compute_log_likelihood(frames, path), -100.0);
    double language_score = 0, joint_score = network_score;
    for (size_t i = span.begin; i < span.end; ++i) {
      language_score += std::max<double>(predictions[i].log_probability, fusion_weights.min_log_probability) -
                        typical_log_probability;
      joint_score += scorer.fusion_weights.score_character(predictions[i].log_probability);
    }
    double posterior = network_score;
    if (is_prose && network_score < min_certain_log_probability) {
      scorer.start_state = predictions[is_rtl_ ? span.end - 1 : span.begin].state;
      scorer.ends_line = is_rtl_ ? span.begin == 0 : span.end == path.size();
      joint_score += std::log(scorer.get_final_factor(state));
      const auto labels = path.subspan(span.begin, span.end - span.begin);
      double competitor_odds = 0;
      for (const Hypothesis& competitor :
           BeamSearch(scorer, settings_).run(frames, is_rtl_, span.begin_frame, span.end_frame)) {
        if (!std::ranges::equal(competitor.path, labels, {}, &Emission::label, &Emission::label))
          competitor_odds += std::exp(std::min(competitor.log_score - joint_score, 100.0));
      }
      posterior = -std::log1p(competitor_odds);
    }
    bool is_out_of_vocabulary = false;
    for_each_word(is_rtl_ ? std::u32string(text.rbegin(), text.rend()) : text,
                  [&](WordHash part) { is_out_of_vocabulary |= cursor.is_out_of_vocabulary(part); });
    WordFeatures& word = words.emplace_back();
    word.span = span;
    if (const size_t label = characters_.find(unknown_character); label != std::u32string::npos) {
      for (int frame = span.begin_frame; frame < span.end_frame; ++frame)
        word.max_confidence *= 1 - std::min(std::exp(frames.row(frame)[label]), 1.0F);
      if (has_unknown_character(frames, characters_, span.begin_frame, span.end_frame)) word.max_confidence = 0;
    }
    word.values = {
        1,
        compute_logit(posterior),
        compute_logit(network_score),
        std::max(network_score, min_log_probability),
        is_prose && !cursor.empty() ? language_score / static_cast<double>(span.end - span.begin) : 0,
        std::log(static_cast<double>(text.size()) / 4),
        std::log((uncertainty_ + 0.01) / 0.1),
        is_prose ? 0.0 : 1.0,
        std::ranges::any_of(text, [](char32_t character) { return is_letter(character) || is_digit(character); }) ? 0.0
                                                                                                                  : 1.0,
        is_prose && is_out_of_vocabulary ? 1.0 : 0.0};
  }
  return words;
}

}  // namespace midad
