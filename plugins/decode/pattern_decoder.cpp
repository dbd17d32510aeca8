// A pattern is in logical order and the frames are in visual order, and the bidi algorithm that relates them depends on
// the text. So the frames are permuted by several estimates of the layout, each permutation is searched, and the texts
// are compared by the likelihood of their true visual order.
#include "decode/pattern_decoder.hpp"

#include <map>
#include <numeric>
#include <ranges>

#include "decode/frames.hpp"
#include "decode/pattern_search.hpp"
#include "decode/transcript.hpp"
#include "decode/variants.hpp"
#include "decode/word_boxes.hpp"
#include "lib/classification/ranking.hpp"
#include "lib/ctc/likelihood.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

// All in natural logarithms.
constexpr double mismatch_penalty = 5;      ///< Of the greedy text, which competes with the matches for the confidence.
constexpr double rejection_margin = 15;     ///< A match this far below the greedy text is rejected.
constexpr double non_bidi_penalty = 3;      ///< Of groups of Eastern digits that are written from left to right.
constexpr float dropped_space_penalty = 3;  ///< Of a space that is read as a blank, if the pattern can match spaces.

/// A frame's position in the line, and whether it is in a right-to-left run.
using FrameOrder = std::vector<std::pair<int, bool>>;

struct Match {
  std::u32string text;         ///< In logical order.
  std::vector<Emission> path;  ///< In visual order.
  double log_likelihood = -HUGE_VAL;
};

class PatternDecoder {
 public:
  PatternDecoder(const PatternAutomaton& automaton, const Scores& scores)
      : automaton_(automaton),
        scores_(scores),
        alphabet_(get_label_characters(scores)),
        characters_(alphabet_),
        frames_(copy_frames(scores.log_probabilities)) {
    for (char32_t& character : characters_ | std::views::drop(1)) character = select_variant(character);
    if (const size_t space = alphabet_.find(U' '); space != std::u32string::npos) {
      const float penalty = is_in_pattern(U' ') ? dropped_space_penalty : 0;
      for (int frame = 0; frame < frames_.height(); ++frame)
        frames_.row(frame)[0] = add_log_probabilities(frames_.row(frame)[0], frames_.row(frame)[space] - penalty);
    }
    greedy_path_ = find_best_path(frames_.data(), frames_.height(), frames_.width());
  }

  Reading decode() const {
    const std::vector<Match> matches = find_matches();
    if (matches.empty()) return {};
    const Match& best = matches.front();
    const auto compute_odds = [&](double log_likelihood) {
      return std::exp(std::min(log_likelihood - best.log_likelihood, 600.0));
    };
    const double greedy_log_likelihood = compute_log_likelihood(frames_, 0, frames_.height(), greedy_path_);
    double total = compute_odds(greedy_log_likelihood - mismatch_penalty);
    // Texts that differ only in the script of their digits are one candidate.
    ClassTable keys;
    std::vector<std::string> texts;
    std::vector<double> probabilities;
    for (const Match& match : matches) {
      const auto key = match.text | std::views::transform(to_ascii_digit) | std::ranges::to<std::u32string>();
      const auto index = static_cast<size_t>(keys.add(utf8(key)));
      texts.resize(keys.size(), utf8(normalize(match.text)));
      probabilities.resize(keys.size());
      probabilities[index] += compute_odds(match.log_likelihood);
      total += compute_odds(match.log_likelihood);
    }
    const bool has_unknown = has_unknown_character(scores_.log_probabilities, alphabet_, 0, frames_.height());
    Reading reading = rank_classes(texts, probabilities);
    for (Candidate& candidate : reading.candidates) candidate.score = has_unknown ? 0 : candidate.score / total;
    reading.confidence = reading.candidates[0].score;
    reading.rejected = best.log_likelihood < greedy_log_likelihood - rejection_margin;

    const Match& selected =
        *std::ranges::find(matches, reading.text, [](const Match& match) { return utf8(normalize(match.text)); });
    std::vector<AlignedCharacter> alignment;
    alignment.reserve(selected.path.size());
    for (const Emission& emission : selected.path) alignment.push_back({emission.frame, reading.confidence});
    reading.words = locate_words(scores_, selected.text, alignment);
    return reading;
  }

 private:
  bool is_in_pattern(char32_t character) const {
    return std::ranges::any_of(automaton_.get_classes(), [&](const icu::UnicodeSet& character_class) {
      return character_class.contains(static_cast<UChar32>(character));
    });
  }

  /// Returns the ASCII digit, or the other form of yeh or kaf, if a class has that but not `character`.
  char32_t select_variant(char32_t character) const {
    for (const char32_t variant : {to_ascii_digit(character), to_orthography(character, Orthography::arabic),
                                   to_orthography(character, Orthography::persian)}) {
      for (const icu::UnicodeSet& character_class : automaton_.get_classes()) {
        if (variant != character && character_class.contains(static_cast<UChar32>(variant)) &&
            !character_class.contains(static_cast<UChar32>(character)))
          return variant;
      }
    }
    return character;
  }

  static std::u32string map_labels(std::span<const Emission> path, std::u32string_view characters) {
    std::u32string text;
    for (const Emission& emission : path) text += characters[static_cast<size_t>(emission.label)];
    return text;
  }

  /// The greedy path over the labels that the pattern can match.
  std::vector<Emission> find_restricted_path() const {
    Grid<float> restricted = copy_frames(frames_);
    for (int label = 1; label < frames_.width(); ++label) {
      if (is_in_pattern(characters_[static_cast<size_t>(label)])) continue;
      for (int frame = 0; frame < frames_.height(); ++frame) restricted.at(label, frame) = -HUGE_VALF;
    }
    return find_best_path(restricted.data(), restricted.height(), restricted.width());
  }

  FrameOrder make_uniform_order(bool is_rtl) const {
    FrameOrder order;
    for (int i = 0; i < frames_.height(); ++i) order.emplace_back(is_rtl ? frames_.height() - 1 - i : i, is_rtl);
    return order;
  }

  /// The frames in the logical order of `path`'s text.
  FrameOrder make_bidi_order(std::span<const Emission> path) const {
    if (path.empty()) return make_uniform_order(false);
    const auto layout =
        get_visual_order(to_logical(map_labels(path, alphabet_), scores_.right_to_left), scores_.right_to_left);
    std::vector<FrameOrder> segments(path.size());
    int begin = 0;
    for (size_t i = 0; i < path.size(); ++i) {
      const int end = i + 1 < path.size() ? find_boundary(frames_, path[i], path[i + 1]) : frames_.height();
      FrameOrder& segment = segments[layout[i].index];
      for (; begin < end; ++begin) segment.emplace_back(begin, layout[i].is_rtl);
      if (layout[i].is_rtl) std::ranges::reverse(segment);
    }
    return segments | std::views::join | std::ranges::to<FrameOrder>();
  }

  /// Also swaps the columns of paired brackets in right-to-left runs.
  Grid<float> permute_frames(const FrameOrder& order) const {
    std::vector<int> mirrored_labels(alphabet_.size());
    for (size_t label = 0; label < alphabet_.size(); ++label)
      mirrored_labels[label] = get_mirrored_label(static_cast<int>(label));
    Grid<float> permuted(frames_.width(), frames_.height());
    float* destination = permuted.data();
    for (const auto& [frame, is_rtl] : order) {
      for (int label = 0; label < frames_.width(); ++label)
        *destination++ = frames_.at(is_rtl ? mirrored_labels[static_cast<size_t>(label)] : label, frame);
    }
    return permuted;
  }

  int get_mirrored_label(int label) const {
    const char32_t character = alphabet_[static_cast<size_t>(label)], mirror = get_mirror_glyph(character);
    return mirror != character && alphabet_.contains(mirror) ? static_cast<int>(alphabet_.find(mirror)) : label;
  }

  /// Scores a path through the frames in `order` by the visual order of its text.
  Match score_path(std::vector<Emission> path, const FrameOrder& order) const {
    Match match{map_labels(path, characters_), {}};
    const std::u32string written_text = map_labels(path, alphabet_);
    for (Emission& emission : path) emission.frame = order[static_cast<size_t>(emission.frame)].first;
    auto sorted_frames = path | std::views::transform(&Emission::frame) | std::ranges::to<std::vector>();
    std::ranges::sort(sorted_frames);
    for (const auto& [index, is_rtl] : get_visual_order(written_text, scores_.right_to_left)) {
      const int label = path[index].label;
      match.path.push_back({is_rtl ? get_mirrored_label(label) : label, sorted_frames[match.path.size()]});
    }
    match.log_likelihood = compute_log_likelihood(frames_, 0, frames_.height(), match.path);
    if (std::ranges::none_of(written_text, is_right_to_left) &&
        !std::ranges::equal(path, match.path, {}, &Emission::label, &Emission::label)) {
      match.log_likelihood =
          std::max(match.log_likelihood, compute_log_likelihood(frames_, 0, frames_.height(), path) - non_bidi_penalty);
    }
    return match;
  }

  /// Returns distinct label sequences, best first.
  std::vector<Match> find_matches() const {
    constexpr size_t max_order_count = 8;
    std::vector<FrameOrder> orders;
    const auto add_order = [&](FrameOrder order) {
      if (orders.size() < max_order_count && !std::ranges::contains(orders, order)) orders.push_back(std::move(order));
    };
    add_order(make_uniform_order(false));
    add_order(make_bidi_order(greedy_path_));
    add_order(make_bidi_order(find_restricted_path()));
    if (std::ranges::any_of(characters_, [&](char32_t x) { return is_right_to_left(x) && is_in_pattern(x); }))
      add_order(make_uniform_order(true));

    std::map<std::u32string, Match> matches;
    const auto add_match = [&](const std::vector<Emission>& path, const FrameOrder& order) -> const Match& {
      const auto [entry, is_new] = matches.try_emplace(map_labels(path, alphabet_));
      if (is_new) entry->second = score_path(path, order);
      return entry->second;
    };
    size_t best_order = 0;
    double best_log_likelihood = -HUGE_VAL;
    for (size_t i = 0; i < orders.size(); ++i) {
      const std::vector<Emission> path = find_best_match(automaton_, permute_frames(orders[i]), characters_);
      if (path.empty()) continue;
      const Match& match = add_match(path, orders[i]);
      if (match.log_likelihood > best_log_likelihood) {
        best_log_likelihood = match.log_likelihood;
        best_order = i;
      }
      add_order(make_bidi_order(match.path));
    }
    if (matches.empty()) return {};
    for (const Hypothesis& hypothesis :
         find_competing_matches(automaton_, permute_frames(orders[best_order]), characters_)) {
      if (!hypothesis.path.empty()) add_match(hypothesis.path, orders[best_order]);
    }
    auto sorted = matches | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
    std::erase_if(sorted, [](const Match& match) { return !std::isfinite(match.log_likelihood); });
    std::ranges::stable_sort(sorted, std::greater(), &Match::log_likelihood);
    return sorted;
  }

  const PatternAutomaton& automaton_;
  const Scores& scores_;
  std::u32string alphabet_;    ///< The network's character for each label.
  std::u32string characters_;  ///< The same, in the variants that the pattern uses.
  Grid<float> frames_;         ///< The blank's column includes the probability of a space.
  std::vector<Emission> greedy_path_;
};

}  // namespace

Reading decode_pattern(const PatternAutomaton& automaton, const Scores& scores, const Reading& unconstrained) {
  if (!automaton.matches(code_points(unconstrained.text))) return PatternDecoder(automaton, scores).decode();
  Reading reading = unconstrained;
  std::erase_if(reading.candidates,
                [&](const Candidate& candidate) { return !automaton.matches(code_points(candidate.text)); });
  return reading;
}

}  // namespace midad
