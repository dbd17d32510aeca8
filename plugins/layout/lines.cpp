// Stages that crop a page's lines, and attach their geometry to the readings.
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <midad/unicode.hpp>

#include "layout/crop_cleaning.hpp"
#include "layout/hypothesis.hpp"
#include "lib/geometry/strip.hpp"

namespace midad {
namespace {

Image crop_and_clean_line(const Image& page, Line line) {
  const int margin = cvCeil(0.3 * (line.above + line.below));
  line.above += margin;
  line.below += margin;
  const Image crop = crop_line(view(page), line);
  const auto [pixels, top] = clean_crop(view(crop), {margin, std::max(crop.height() - margin, margin + 1)}, line.above);
  return from_mat<Image>(pixels, crop.to_page().after({{1, 0, 0, 0, 1, 1.0 * top}}));
}

struct CutLines {
  static constexpr auto name = "cut_lines";
  static constexpr auto summary =
      "Crops a line from its page along its baseline, as is done for the lines of an ALTO or PAGE file.";

  bool should_clean = false;

  void declare(Params& p) {
    p.add("clean", should_clean,
          "Invert light text on a dark band, erase highlighting and parts of adjacent lines, and restore faded "
          "stretches.");
  }

  /// A line that is clipped by the image border may be empty, which must not fail the page.
  std::optional<Image> operator()(const Image& page, const Line& line) const try {
    const Line local_line = transform_line(line, page.to_page().inverse());
    // A line that fills the image is a crop already, which the recogniser normalises.
    const bool fills_image = local_line.above + local_line.below > 0.95 * page.height();
    Image crop =
        should_clean && !fills_image ? crop_and_clean_line(page, local_line) : crop_line(view(page), local_line);
    const Affine to_page = page.to_page().after(crop.to_page());
    const Hypothesis hypothesis = LineEvidence(line).hypothesis;
    if (hypothesis == Hypothesis::thickened) crop = from_mat<Image>(thicken_strokes(view(crop)));
    if (hypothesis == Hypothesis::mirrored) cv::flip(view(crop), view(crop), 1);
    crop.set_to_page(to_page);
    return crop;
  } catch (const OutOfBoundsError&) {
    return std::nullopt;
  }
};

struct PlaceLines {
  static constexpr auto name = "place_lines";
  static constexpr auto summary = "Attaches a line's baseline, outline and block to its reading.";

  bool keeps_all_fields = false;

  void declare(Params& p) { p.add("all_fields", keeps_all_fields, "Also attach the line's heights and other fields."); }

  Reading operator()(const Line& line, Reading reading) const {
    Line geometry = keeps_all_fields ? line : Line();
    geometry.baseline = line.baseline;
    geometry.polygon = compute_outline(line);
    reading.place = geometry.set(&Line::region, line.region);
    return reading;
  }
};

struct DropNoise {
  static constexpr auto name = "drop_noise";
  static constexpr auto summary = "Removes empty lines, and short lines of low confidence.";
  int max_length = 5;
  double confidence = 0.3, punctuation_confidence = 0.7;

  void declare(Params& p) {
    p.add("letters", max_length, "The maximum number of characters in a line that counts as short.").range(0, 1000);
    p.add("confidence", confidence, "A short line is removed if all its words are below this confidence.").range(0, 1);
    p.add("punctuation_confidence", punctuation_confidence,
          "The same threshold for lines of any length that contain only punctuation.")
        .range(0, 1);
  }

  std::vector<Reading> operator()(std::vector<Reading> lines) const {
    const bool is_only_line = lines.size() == 1;
    std::erase_if(lines, [&](const Reading& line) {
      std::u32string text = code_points(line.text);
      std::erase(text, U' ');
      if (text.empty()) return true;
      // A word with a character outside the alphabet always has confidence 0.
      if (text.size() > 1 && text.contains(U'\uFFFD')) return false;
      const double max_confidence =
          line.words.empty() ? line.confidence : std::ranges::max(line.words, {}, &Word::confidence).confidence;
      if (std::ranges::all_of(text, [](char32_t code_point) { return u_ispunct(static_cast<UChar32>(code_point)); }))
        return max_confidence < punctuation_confidence;
      // The only line of an image is kept at any confidence.
      return std::ssize(text) <= max_length && max_confidence < confidence && !is_only_line;
    });
    return lines;
  }
};

}  // namespace

MIDAD_PLUGIN(CutLines, PlaceLines, DropNoise)

}  // namespace midad
