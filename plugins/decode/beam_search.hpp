// CTC prefix beam search (Hannun et al., 2014) in reading order. A scorer weights or forbids each label.
#pragma once

#include <midad/types.hpp>

#include "lib/ctc/best_path.hpp"

namespace midad {

/// A scorer has `start_state`, `Transition advance(state, label)` and `double get_final_factor(state)`. If its
/// `is_constraint` is true, it may forbid a label or a final state with a factor of 0.
struct Transition {
  int state;
  double factor;
};

struct UniformScorer {
  static constexpr bool is_constraint = false;
  int start_state = 0;
  static Transition advance(int, int) { return {0, 1}; }
  static double get_final_factor(int) { return 1; }
};

struct BeamSettings {
  int width = 12;
  double margin = 8;  ///< Prunes prefixes whose log-score is this far below the best.
};

struct Hypothesis {
  std::vector<Emission> path;  ///< From left to right.
  int state;
  double log_score;  ///< The network's log-probability plus the logarithms of the scorer's factors.
};

template <class Scorer>
class BeamSearch {
 public:
  BeamSearch(const Scorer& scorer, BeamSettings settings) : scorer_(scorer), settings_(settings) {}

  /// Returns the hypotheses, best first. Empty if the scorer forbids all final states.
  std::vector<Hypothesis> run(const Grid<float>& frames, bool is_rtl) {
    return run(frames, is_rtl, 0, frames.height());
  }
  /// Searches the frames in [begin, end).
  std::vector<Hypothesis> run(const Grid<float>& frames, bool is_rtl, int begin, int end) {
    prefixes_ = {{0, {scorer_.start_state, 1}}};
    traces_ = {{}};
    beam_ = {{0, {1, 1, 0}, {}}};
    double log_scale = 0;
    for (int i = 0; i < end - begin && !beam_.empty(); ++i) {
      const int frame = is_rtl ? end - 1 - i : begin + i;
      advance(std::span(frames.row(frame), static_cast<size_t>(frames.width())), frame);
      log_scale += std::log(prune());
    }
    std::vector<Hypothesis> results;
    for (const Entry& entry : beam_) {
      const int state = prefixes_[entry.prefix].transition.state;
      const double score = entry.get_total() * scorer_.get_final_factor(state);
      if (!(score > 0)) continue;
      std::vector<Emission> path;
      for (size_t index = entry.get_trace(); index != 0; index = traces_[index].previous)
        path.push_back(traces_[index].emission);
      if (!is_rtl) std::ranges::reverse(path);
      results.push_back({std::move(path), state, log_scale + std::log(score)});
    }
    std::ranges::stable_sort(results, std::greater(), &Hypothesis::log_score);
    return results;
  }

 private:
  /// A node of the prefix tree. Index 0 is the empty prefix, and also the null link.
  struct Prefix {
    int label;
    Transition transition;
    size_t first_child = 0, next_sibling = 0;
    size_t entry_index = SIZE_MAX;  ///< Index in `next_beam_` during a frame.
  };
  struct Trace {
    size_t previous;
    Emission emission;
  };
  /// The total probability of a set of alignments, and the trace of its largest term.
  struct ProbabilityMass {
    double sum = 0, max_term = 0;
    size_t trace = 0;

    /// Returns whether `term` is the largest so far.
    bool add(double term) {
      sum += term;
      if (!(term > max_term)) return false;
      max_term = term;
      return true;
    }
  };
  struct Entry {
    size_t prefix;
    ProbabilityMass blank, non_blank;  ///< Alignments that end in a blank, and in the last label.

    double get_total() const { return blank.sum + non_blank.sum; }
    size_t get_trace() const { return blank.sum >= non_blank.sum ? blank.trace : non_blank.trace; }
  };

  size_t get_child(size_t parent, int label) {
    for (size_t index = prefixes_[parent].first_child; index != 0; index = prefixes_[index].next_sibling) {
      if (prefixes_[index].label == label) return index;
    }
    const Transition transition = scorer_.advance(prefixes_[parent].transition.state, label);
    if (transition.factor == 0) return 0;
    prefixes_.push_back({label, transition, 0, prefixes_[parent].first_child});
    return prefixes_[parent].first_child = prefixes_.size() - 1;
  }

  Entry& get_next_entry(size_t prefix) {
    size_t& entry_index = prefixes_[prefix].entry_index;
    if (entry_index == SIZE_MAX) {
      entry_index = next_beam_.size();
      next_beam_.push_back({prefix, {}, {}});
    }
    return next_beam_[entry_index];
  }

  void advance(std::span<const float> row, int frame) {
    next_beam_.clear();
    const double blank = std::exp(double{row[0]});
    double best = 0;
    for (const Entry& entry : beam_) {
      Entry& unextended = get_next_entry(entry.prefix);
      unextended.blank.add(entry.get_total() * blank);
      unextended.blank.trace = entry.get_trace();
      if (entry.non_blank.sum > 0)
        unextended.non_blank.add(entry.non_blank.sum *
                                 std::exp(double{row[static_cast<size_t>(prefixes_[entry.prefix].label)]}));
      unextended.non_blank.trace = entry.non_blank.trace;
      best = std::max(best, unextended.get_total());
    }

    const auto min_log_probability = static_cast<float>(std::log(best) - settings_.margin);
    candidate_labels_.clear();
    for (size_t label = 1; label < row.size(); ++label) {
      if (row[label] > min_log_probability) [[unlikely]]
        candidate_labels_.emplace_back(std::exp(double{row[label]}), static_cast<int>(label));
    }
    std::ranges::sort(candidate_labels_, std::greater());
    if (candidate_labels_.empty()) return;
    // Bounds the time on noise, where all labels are within the margin.
    if (!Scorer::is_constraint)
      candidate_labels_.resize(std::min(candidate_labels_.size(), static_cast<size_t>(std::max(settings_.width, 24))));
    // Each entry of a full beam has a successor above this bound, so an extension below it would be pruned.
    double lower_bound = Scorer::is_constraint || std::ssize(beam_) < settings_.width ? 0 : HUGE_VAL;
    for (size_t i = 0; i < beam_.size(); ++i)
      lower_bound = std::min(
          lower_bound, 0.5 * std::max(next_beam_[i].get_total(), beam_[i].get_total() * candidate_labels_[0].first));
    const double margin_factor = std::exp(-settings_.margin);
    for (const Entry& entry : beam_) {
      for (const auto& [probability, label] : candidate_labels_) {
        if (entry.get_total() * probability < std::max(best * margin_factor, lower_bound)) break;
        const bool is_repeat = label == prefixes_[entry.prefix].label;
        const size_t child = get_child(entry.prefix, label);
        if (child == 0) continue;
        const double extension_probability =
            (is_repeat ? entry.blank.sum : entry.get_total()) * probability * prefixes_[child].transition.factor;
        best = std::max(best, extension_probability);
        ProbabilityMass& mass = get_next_entry(child).non_blank;
        if (!mass.add(extension_probability)) continue;
        mass.trace = traces_.size();
        traces_.push_back({is_repeat ? entry.blank.trace : entry.get_trace(), {label, frame}});
      }
    }
  }

  /// Keeps the best entries, and divides their probabilities by the highest. Returns that divisor.
  double prune() {
    for (const Entry& entry : next_beam_) prefixes_[entry.prefix].entry_index = SIZE_MAX;
    const double best = std::ranges::max(next_beam_, {}, &Entry::get_total).get_total(),
                 threshold = best * std::exp(-settings_.margin);
    std::erase_if(next_beam_, [&](const Entry& entry) { return !(entry.get_total() > threshold); });
    if (std::ssize(next_beam_) > settings_.width) {
      std::ranges::nth_element(next_beam_, next_beam_.begin() + settings_.width, std::greater(), &Entry::get_total);
      next_beam_.resize(static_cast<size_t>(settings_.width));
    }
    for (Entry& entry : next_beam_) {
      entry.blank.sum /= best;
      entry.non_blank.sum /= best;
    }
    std::swap(beam_, next_beam_);
    return best;
  }

  const Scorer& scorer_;
  BeamSettings settings_;
  std::vector<Prefix> prefixes_;
  std::vector<Trace> traces_;
  std::vector<Entry> beam_, next_beam_;
  std::vector<std::pair<double, int>> candidate_labels_;
};

}  // namespace midad
