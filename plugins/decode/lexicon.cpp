// Constrains a reading to a closed vocabulary, as one entry or a sequence of words, or to a regular expression.
#include <format>
#include <map>
#include <midad/edit_distance.hpp>
#include <midad/plugin.hpp>
#include <set>

#include "decode/frames.hpp"
#include "decode/label_encoder.hpp"
#include "decode/lexicon_file.hpp"
#include "decode/lexicon_trie.hpp"
#include "decode/pattern_decoder.hpp"
#include "decode/transcript.hpp"
#include "decode/word_boxes.hpp"
#include "lib/classification/ranking.hpp"
#include "lib/ctc/likelihood.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

bool is_word_character(char32_t character) {
  return (is_letter(character) && character != honorific_ligature) || is_mark(character) || character == non_joiner;
}

/// Constrains beam search to lexicon words, separated by any spaces, digits and punctuation.
struct WordConstraint {
  static constexpr bool is_constraint = true;
  const LabelEncoder& encoder;
  const LexiconTrie& trie;
  int start_state = 0;

  Transition advance(int state, int label) const {
    const char32_t character = encoder.get_characters()[static_cast<size_t>(label)];
    if (!is_word_character(character)) return {0, get_final_factor(state)};
    const Transition transition = trie.advance(state, encoder.get_canonical_label(label));
    return transition.factor == 0 && is_mark(character) ? Transition{state, 1} : transition;
  }
  double get_final_factor(int state) const { return state == 0 ? 1 : trie.get_final_factor(state); }
};

/// Sums the columns that share a canonical label. Spaces are added to the blank, since spacing varies between writers.
Grid<float> merge_columns(const Grid<float>& frames, const LabelEncoder& encoder) {
  Grid<float> merged = copy_frames(frames);
  for (int label = 1; label < frames.width(); ++label) {
    const int canonical_label = encoder.get_canonical_label(label);
    for (int frame = 0; canonical_label != label && frame < frames.height(); ++frame) {
      float& sum = merged.at(canonical_label, frame);
      sum = add_log_probabilities(sum, std::exchange(merged.at(label, frame), -HUGE_VALF));
    }
  }
  return merged;
}

class Lexicon {
 public:
  static constexpr auto name = "lexicon";
  static constexpr auto summary =
      "Replaces a decoder's reading with the most probable text that a lexicon or a pattern allows. Without `file` and "
      "`pattern` it returns the reading unchanged.";

  void declare(Params& p) {
    p.add("file", file_, "UTF-8 text with an entry on each line.").tunable();
    p.add("pattern", pattern_, "Instead of `file`: a regular expression that the whole text must match.").tunable();
    p.add("match", match_,
          "Whether a line is one entry or a sequence of the entries' words. `auto` selects `words` if the decoder's "
          "text has at least two words more than the longest entry.",
          {"auto", "entries", "words"})
        .tunable();
    p.add("width", settings_.width, "Beam width for `match=words`.").range(1, 100'000).tunable();
    p.add("margin", settings_.margin, "Prunes texts whose natural log-score is this far below the best.")
        .range(1, 600)
        .tunable();
    p.add(
         "stranger", out_of_lexicon_penalty_,
         "Log-probability penalty of the best out-of-lexicon text, which competes with the entries for the confidence.")
        .range(0, 600)
        .tunable();
  }
  void prepare() {
    if (file_ && !pattern_.empty()) throw Error("set a lexicon or a pattern, not both");
    if (!pattern_.empty()) automaton_.emplace(pattern_);
    if (file_) entries_ = read_lexicon(file_);
    for (const std::u32string& entry : entries_)
      max_entry_word_count_ = std::max(max_entry_word_count_, 1 + static_cast<size_t>(std::ranges::count(entry, U' ')));
  }

  Reading operator()(const Scores& scores, const Reading& unconstrained) const {
    if ((entries_.empty() && !automaton_) || unconstrained.text.empty()) return unconstrained;
    Reading reading =
        automaton_ ? decode_pattern(*automaton_, scores, unconstrained) : decode_lexicon(scores, unconstrained);
    reading.unknown_fields = unconstrained.unknown_fields;
    if (!reading.text.empty()) return reading;
    reading.text = unconstrained.text;
    reading.rejected = true;
    return reading;
  }

 private:
  enum class Match { automatic, entries, words };
  struct CompiledLexicon {
    LabelEncoder encoder;
    LexiconTrie trie;
  };

  Reading decode_lexicon(const Scores& scores, const Reading& unconstrained) const {
    const bool is_word_mode = match_ == Match::automatic
                                  ? words_of(code_points(unconstrained.text)).size() >= max_entry_word_count_ + 2
                                  : match_ == Match::words;
    const CompiledLexicon& lexicon = get_compiled_lexicon(scores, is_word_mode);
    return is_word_mode ? decode_words(scores, lexicon) : decode_entry(scores, lexicon, unconstrained);
  }

  /// The alphabet is known only from the scores, so the trie is built on first use.
  const CompiledLexicon& get_compiled_lexicon(const Scores& scores, bool is_word_mode) const {
    const auto key = std::tuple(get_label_characters(scores), scores.right_to_left, is_word_mode);
    const std::lock_guard lock(mutex_);
    if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
    const LabelEncoder encoder(std::get<0>(key), scores.right_to_left);
    if (cache_.empty()) log_missing_characters(encoder);
    std::vector<std::u32string> sequences = is_word_mode ? split_entries() : entries_;
    parallel_for(sequences.size(), [&](size_t i) { sequences[i] = encoder.encode(sequences[i]); });
    return cache_.emplace(key, CompiledLexicon{encoder, LexiconTrie(std::move(sequences))}).first->second;
  }

  std::vector<std::u32string> split_entries() const {
    std::vector<std::u32string> words;
    for (std::u32string entry : entries_) {
      std::ranges::replace_if(entry, std::not_fn(is_word_character), U' ');
      for (const std::u32string_view word : words_of(entry)) words.emplace_back(word);
    }
    return words;
  }

  void log_missing_characters(const LabelEncoder& encoder) const {
    constexpr size_t max_listed_count = 10;
    std::set<char32_t> missing_characters;
    std::string listed_entries;
    size_t entry_count = 0;
    for (const std::u32string& entry : entries_) {
      const auto is_missing = [&](char32_t character) { return encoder.is_missing(character); };
      if (std::ranges::none_of(entry, is_missing)) continue;
      std::ranges::copy_if(entry, std::inserter(missing_characters, missing_characters.end()), is_missing);
      if (++entry_count <= max_listed_count) listed_entries += "\n  " + utf8(entry);
    }
    if (entry_count == 0) return;
    log(std::format(
        "midad: {}: the model's alphabet lacks {}; {} entries are matched without those characters or their accents:{}",
        file_.name, utf8(std::u32string(missing_characters.begin(), missing_characters.end())), entry_count,
        listed_entries));
  }

  Reading decode_words(const Scores& scores, const CompiledLexicon& lexicon) const {
    const WordConstraint constraint{lexicon.encoder, lexicon.trie};
    const auto hypotheses = BeamSearch(constraint, settings_).run(scores.log_probabilities, scores.right_to_left);
    return hypotheses.empty() ? Reading() : make_path_reading(scores, hypotheses[0].path);
  }

  Reading decode_entry(const Scores& scores, const CompiledLexicon& lexicon, const Reading& unconstrained) const {
    const Grid<float> frames = merge_columns(scores.log_probabilities, lexicon.encoder);
    std::vector<Hypothesis> hypotheses;
    for (auto& [state, labels] : lexicon.trie.find_best_matches(frames, scores.right_to_left, max_candidates,
                                                                static_cast<float>(settings_.margin))) {
      const double log_score = compute_log_likelihood(frames, 0, frames.height(), labels);
      if (std::isfinite(log_score)) hypotheses.push_back({std::move(labels), state, log_score});
    }
    if (hypotheses.empty()) return {};
    std::ranges::stable_sort(hypotheses, std::greater(), &Hypothesis::log_score);

    // Temperature scaling: the network is overconfident on unseen writers.
    constexpr double inverse_temperature = 0.5;
    const auto compute_odds = [&](double log_score) {
      return std::exp(std::min(inverse_temperature * (log_score - hypotheses[0].log_score), 600.0));
    };
    const std::vector<Emission> greedy_path = find_best_path(frames.data(), frames.height(), frames.width());
    double total =
        compute_odds(compute_log_likelihood(frames, 0, frames.height(), greedy_path) - out_of_lexicon_penalty_);
    for (const Hypothesis& hypothesis : hypotheses) total += compute_odds(hypothesis.log_score);

    Reading reading;
    const std::u32string decoded_text = code_points(unconstrained.text);
    for (const Hypothesis& hypothesis : hypotheses) {
      // Entries may differ only in case, spaces or marks.
      const uint32_t index = std::ranges::min(lexicon.trie.get_terminal_indices(hypothesis.state), {},
                                              [&](uint32_t i) { return edit_distance(entries_[i], decoded_text); });
      reading.candidates.emplace_back(utf8(entries_[index]), compute_odds(hypothesis.log_score) / total);
    }
    if (has_unknown_character(scores.log_probabilities, lexicon.encoder.get_characters(), 0, frames.height())) {
      for (Candidate& candidate : reading.candidates) candidate.score = 0;
    }
    reading.text = reading.candidates[0].text;
    reading.confidence = reading.candidates[0].score;

    reading.words = locate_entry(scores, frames, lexicon.encoder, reading);
    return reading;
  }

  static std::vector<Word> locate_entry(const Scores& scores, const Grid<float>& frames, const LabelEncoder& encoder,
                                        const Reading& reading) {
    const std::u32string entry = code_points(reading.text);
    const auto aligned =
        BeamSearch(LexiconTrie({encoder.encode(entry)}), {1000, 600}).run(frames, scores.right_to_left);
    if (aligned.empty()) return {};
    std::vector<AlignedCharacter> alignment;
    size_t label_count = 0;
    for (const char32_t character : to_visual(entry, scores.right_to_left)) {
      label_count += encoder.find_label(character) != 0;
      alignment.push_back({aligned[0].path[std::max<size_t>(label_count, 1) - 1].frame, reading.confidence});
    }
    return locate_words(scores, entry, alignment);
  }

  File file_;
  std::string pattern_;
  std::optional<PatternAutomaton> automaton_;
  Match match_ = Match::automatic;
  BeamSettings settings_{64, 25};
  double out_of_lexicon_penalty_ = 12;
  std::vector<std::u32string> entries_;
  size_t max_entry_word_count_ = 0;
  mutable std::mutex mutex_;
  mutable std::map<std::tuple<std::u32string, bool, bool>, CompiledLexicon> cache_;
};

}  // namespace

MIDAD_PLUGIN(Lexicon)

}  // namespace midad
