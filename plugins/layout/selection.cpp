// Stages that use the recogniser's confidence to decide which detected lines are text, and in which direction.
#include <map>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>
#include <ranges>

#include "layout/crop_cleaning.hpp"
#include "layout/hypothesis.hpp"
#include "layout/leaders.hpp"
#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

/// The same strip of the page, read from its other end.
Line turn_upside_down(Line line) {
  Line shifted = line;
  shifted.above -= line.below;
  const Path outline = compute_outline(shifted);
  line.baseline = outline | std::views::take(outline.size() / 2) | std::views::reverse | std::ranges::to<Path>();
  return line;
}

/// The alternative for a faint line or one with broken strokes.
std::optional<Hypothesis> find_appearance_hypothesis(const Image& page, const Line& line, int faint_contrast) try {
  const Line local_line = transform_line(line, page.to_page().inverse());
  const Image crop = crop_line(view(page), local_line);
  const CropLevels levels = measure_crop_levels(view(crop), local_line.above);
  if (std::abs(levels.contrast) < faint_contrast) return Hypothesis::mirrored;
  if (has_broken_strokes(view(crop), levels)) return Hypothesis::thickened;
  return {};
} catch (const OutOfBoundsError&) {
  return {};
}

/// Weighted by length. 1 if the detector does not rate directions.
double compute_mean_upright_probability(const std::vector<Line>& lines) {
  double sum = 0, total_length = 0;
  for (const Line& line : lines) {
    const LineEvidence evidence(line);
    if (!evidence.has(&LineEvidence::upright_probability)) continue;
    const double length = cv::norm(get_chord(line));
    sum += length * evidence.upright_probability;
    total_length += length;
  }
  return total_length > 0 ? sum / total_length : 1;
}

struct AddLineHypotheses {
  static constexpr auto name = "add_line_hypotheses";
  static constexpr auto summary =
      "Adds alternative copies of lines, which `select_lines` resolves: upside down if the direction is uncertain, "
      "mirrored if the line is faint and may show through from the verso, and thickened if its strokes are broken.";
  double min_upright_probability = 0.3;
  int faint_contrast = 50;

  void declare(Params& p) {
    p.add("upright_probability", min_upright_probability, "The direction is uncertain below this probability.")
        .range(0, 1);
    p.add("faint_contrast", faint_contrast, "A line is faint below this contrast, in grey levels.").range(0, 255);
  }

  std::vector<Line> operator()(const Image& page, const std::vector<Line>& lines) const {
    // On a page of uncertain direction, a line with a high probability may be wrong too.
    const bool is_page_uncertain = compute_mean_upright_probability(lines) < min_upright_probability + 0.35;
    std::vector<Line> result, alternatives;
    for (const Line& line : lines) {
      LineEvidence evidence(line);
      const auto add_alternative = [&](Line alternative, Hypothesis hypothesis) {
        evidence.group = result.size() + 1;
        alternative.unknown_fields = Record(Value(LineEvidence(evidence).set(&LineEvidence::hypothesis, hypothesis)));
        alternatives.push_back(std::move(alternative));
      };
      if (evidence.has(&LineEvidence::upright_probability)) {
        if (is_page_uncertain || evidence.upright_probability < min_upright_probability)
          add_alternative(turn_upside_down(line), Hypothesis::upside_down);
        if (const auto hypothesis = find_appearance_hypothesis(page, line, faint_contrast))
          add_alternative(line, *hypothesis);
      }
      result.emplace_back(line).unknown_fields = Record(Value(evidence));
    }
    result.append_range(alternatives);
    return result;
  }
};

struct TextScore {
  double confidence = 0;  ///< The mean word confidence, weighted by length.
  double length = 0;      ///< In code points.

  explicit TextScore(const Reading& reading) {
    for (const Word& word : reading.words) {
      const std::u32string text = code_points(word.text);
      // A word with a character outside the alphabet always has confidence 0.
      confidence += static_cast<double>(text.size()) * (text.contains(U'\uFFFD') ? 0.3 : word.confidence);
      length += static_cast<double>(text.size());
    }
    confidence = length > 0 ? confidence / length : reading.confidence;
  }
  double get_confident_length() const { return confidence * length; }
};

/// The readings of one line, by hypothesis.
struct ReadingGroup : std::map<Hypothesis, Reading> {
  /// The unit vector along the upside-down hypothesis; zero if there is no such reading.
  cv::Point2d get_rotated_direction() const {
    if (!contains(Hypothesis::upside_down)) return {};
    const cv::Point2d chord = get_chord(Line(at(Hypothesis::upside_down).place));
    return chord / cv::norm(chord);
  }

  /// The gain in confidently read characters from `hypothesis`; 0 if there is no such reading.
  double compute_gain(Hypothesis hypothesis) const {
    if (!contains(hypothesis)) return 0;
    return TextScore(at(hypothesis)).get_confident_length() -
           (contains(Hypothesis::detected) ? TextScore(at(Hypothesis::detected)).get_confident_length() : 0);
  }
};

struct SelectLines {
  static constexpr auto name = "select_lines";
  static constexpr auto summary =
      "Keeps the best reading among each line's hypotheses. Removes show-through, dotted leaders, and lines of which "
      "both the detector and the recogniser are unsure.";
  static constexpr double max_evidence = 2;
  double min_evidence = 0.8;

  void declare(Params& p) {
    p.add("evidence", min_evidence,
          "The minimum sum of a line's baseline strength and mean word confidence. It rises by up to 36% on a page of "
          "clear text, and on one without any convincing line.")
        .range(0, 1.4);
  }

  std::vector<Reading> operator()(std::vector<Reading> readings) const {
    const std::vector<ReadingGroup> groups = group_readings(std::move(readings));
    // The lines of a page tend to share their direction and their side of the paper, so mean gains serve as priors.
    cv::Point2d direction_prior;
    double verso_prior = 0, rotated_count = 1, mirrored_count = 1;
    for (const ReadingGroup& group : groups) {
      direction_prior += group.get_rotated_direction() * group.compute_gain(Hypothesis::upside_down);
      verso_prior += group.compute_gain(Hypothesis::mirrored);
      rotated_count += group.contains(Hypothesis::upside_down);
      mirrored_count += group.contains(Hypothesis::mirrored);
    }
    std::vector<Reading> result;
    for (const ReadingGroup& group : groups) {
      const double rotation_prior = direction_prior.dot(group.get_rotated_direction()) / rotated_count;
      const bool is_upside_down = group.compute_gain(Hypothesis::upside_down) + rotation_prior > 1;
      const Hypothesis upright_hypothesis =
          group.compute_gain(Hypothesis::thickened) > 0.5 ? Hypothesis::thickened : Hypothesis::detected;
      const auto best = group.find(is_upside_down ? Hypothesis::upside_down : upright_hypothesis);
      if (best == group.end()) continue;
      const bool is_on_verso = group.contains(Hypothesis::mirrored) && !is_upside_down &&
                               group.compute_gain(Hypothesis::mirrored) + verso_prior / mirrored_count > 0;
      if (is_on_verso) continue;
      Reading reading = best->second;
      remove_leaders(reading);
      result.push_back(std::move(reading));
    }
    remove_weak_lines(result);
    for (Reading& reading : result) {
      Line line(reading.place);
      line.unknown_fields = LineEvidence(line).unknown_fields;
      reading.place = line.erase(&Line::confidence);
    }
    return result;
  }

 private:
  /// The threshold rises on a page of clear text, and on one without any convincing line. A line of four or more
  /// characters whose baseline strength alone suffices is always kept, since serial numbers and rare names have low
  /// confidence.
  void remove_weak_lines(std::vector<Reading>& readings) const {
    constexpr double convincing_factor = 1.35, median_factor = 0.68;
    constexpr int min_plausible_count = 4;
    const auto is_short = [](const Reading& reading) { return TextScore(reading).length < 4; };
    std::vector<double> scores;
    bool has_text = false;
    for (const Reading& reading : readings) {
      const double evidence = compute_evidence(reading);
      if (evidence >= min_evidence) scores.push_back(evidence);
      has_text |= evidence >= convincing_factor * min_evidence &&
                  (!is_short(reading) || evidence == max_evidence || TextScore(reading).confidence >= min_evidence);
    }
    has_text |= std::ranges::count_if(readings, [&](const Reading& reading) {
                  return !is_short(reading) && compute_evidence(reading) >= min_evidence;
                }) >= min_plausible_count;
    const double threshold =
        min_evidence * (has_text ? std::max(median_factor * compute_quantile(scores, 0.5), 1.0) : convincing_factor);
    std::erase_if(readings, [&](const Reading& reading) {
      if (is_short(reading)) return !has_text || compute_evidence(reading) < threshold;
      return compute_evidence(reading) < threshold && Line(reading.place).confidence < min_evidence;
    });
  }

  /// A line without a baseline strength is a whole crop, or comes from a detector that does not rate its lines.
  static double compute_evidence(const Reading& reading) {
    const Line line(reading.place);
    return line.has(&Line::confidence) ? line.confidence + TextScore(reading).confidence : max_evidence;
  }

  static std::vector<ReadingGroup> group_readings(std::vector<Reading> readings) {
    std::vector<ReadingGroup> groups;
    std::map<size_t, size_t> group_indices;
    for (Reading& reading : readings) {
      if (!reading.place) throw Error("a reading has no geometry; place_lines must precede select_lines");
      const LineEvidence evidence{Line(reading.place)};
      const size_t index =
          evidence.group == 0 ? groups.size() : group_indices.try_emplace(evidence.group, groups.size()).first->second;
      if (index == groups.size()) groups.emplace_back();
      groups[index][evidence.hypothesis] = std::move(reading);
    }
    return groups;
  }
};

}  // namespace

MIDAD_PLUGIN(AddLineHypotheses, SelectLines)

}  // namespace midad
