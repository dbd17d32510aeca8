// Stages before and after a decoder: a line's direction and language, and the script of its digits.
#include <midad/plugin.hpp>

#include "decode/frames.hpp"
#include "decode/transcript.hpp"
#include "decode/variants.hpp"
#include "lib/files/files.hpp"
#include "lib/text/direction_counts.hpp"

namespace midad {
namespace {

bool detect_rtl(const DirectionCounts& line, const DirectionCounts& page_counts) {
  constexpr double min_majority = 0.8;
  const double fraction = line.get_rtl_fraction();
  return (std::max(fraction, 1 - fraction) > min_majority ? line : page_counts).is_mostly_rtl();
}

/// Multiplies the odds of the other direction's letters by a prior. The probability of the blank does not change.
Grid<float> apply_script_prior(const Scores& scores) {
  constexpr float log_prior = -2;
  const std::u32string characters = get_label_characters(scores);
  std::vector<float> offsets(characters.size());
  std::ranges::transform(characters, offsets.begin(), [&](char32_t character) {
    return is_letter(character) && is_right_to_left(character) != scores.right_to_left ? log_prior : 0;
  });
  Grid<float> frames = copy_frames(scores.log_probabilities);
  for (int frame = 0; frame < frames.height(); ++frame) {
    float* const row = frames.row(frame);
    if (row[0] > -0.01F) continue;
    float total_before = 0, total_after = 0;
    for (size_t label = 1; label < characters.size(); ++label) {
      total_before += std::exp(row[label]);
      total_after += std::exp(row[label] += offsets[label]);
    }
    const float log_scale = total_after > 0 ? std::log(total_before / total_after) : 0;
    for (size_t label = 1; label < characters.size(); ++label) row[label] += log_scale;
  }
  return frames;
}

struct SelectScript {
  static constexpr auto name = "select_script";
  static constexpr auto summary =
      "Sets each line's base direction from its letters and its page's, and the decoder's language.";
  static constexpr uint32_t flags = MIDAD_PAGE_BATCH;
  enum class Script { automatic, latin, arabic } script = Script::automatic;
  std::string language = "auto";

  void declare(Params& p) {
    p.add("script", script, "A named script fixes the base direction, and its letters are preferred.",
          {"auto", "latin", "arabic"})
        .tunable();
    p.add("language", language, "The ISO 639-1 code of the language model to use, or `auto`.").tunable();
  }
  void prepare() {
    language = to_lower_case(language);
    if (language != "auto" && !is_language_code(language))
      throw Error("\"language\" must be auto or an ISO 639-1 code such as en or ar, not \"" + language + "\"");
  }

  Batch<Scores> operator()(Batch<Scores> lines) const {
    std::vector<DirectionCounts> counts;
    DirectionCounts page_counts;
    for (const Scores& line : lines) {
      const std::u32string text = decode_greedy_characters(line);
      counts.emplace_back().add(text);
      page_counts.add(text);
    }
    for (size_t i = 0; i < lines.size(); ++i) {
      Scores& line = lines[i];
      if (language != "auto") line.language = language;
      if (script == Script::automatic) {
        // A right-to-left network was trained with that base direction for all labels.
        line.right_to_left |= detect_rtl(counts[i], page_counts);
        continue;
      }
      line.right_to_left = script == Script::arabic;
      if ((line.right_to_left ? counts[i].ltr_letters : counts[i].rtl_letters) > 0)
        line.log_probabilities = apply_script_prior(line);
    }
    return lines;
  }
};

struct ConvertDigits {
  static constexpr auto name = "convert_digits";
  static constexpr auto summary = "Optionally writes the digits of every script as 0 to 9.";
  enum class Digits { written, ascii } digits = Digits::written;

  void declare(Params& p) {
    p.add("digits", digits, "`written` keeps each digit in its own script.", {"written", "ascii"}).tunable();
  }

  Reading operator()(Reading reading) const {
    if (digits == Digits::written) return reading;
    const auto convert_text = [](std::string& text) {
      std::u32string points = code_points(text);
      std::ranges::transform(points, points.begin(), to_ascii_digit);
      text = utf8(points);
    };
    convert_text(reading.text);
    for (Word& word : reading.words) convert_text(word.text);
    std::vector<Candidate> merged;
    for (Candidate& candidate : reading.candidates) {
      convert_text(candidate.text);
      if (!std::ranges::contains(merged, candidate.text, &Candidate::text)) merged.push_back(candidate);
    }
    reading.candidates = std::move(merged);
    return reading;
  }
};

}  // namespace

MIDAD_PLUGIN(SelectScript, ConvertDigits)

}  // namespace midad
