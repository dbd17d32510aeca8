// Font lookup, glyph coverage and text shaping.
#pragma once

#include <boost/dynamic_bitset.hpp>
#include <filesystem>
#include <map>
#include <memory>
#include <midad/random.hpp>
#include <midad/unicode.hpp>
#include <opencv2/core.hpp>
#include <set>

namespace midad::synth {

/// `deletion_mark` is rendered as a crossed-out word.
inline constexpr char32_t superscript_alef = 0x670, deletion_mark = 0xFFFC;

using Contour = std::vector<cv::Point2f>;

/// Lengths are in ascender heights, and y points up from the baseline.
struct Glyph {
  std::vector<Contour> contours;
  float advance = 0;
  size_t first = 0, last = 0;  ///< The inclusive range of text indices that it represents.
};

inline int get_joining_type(char32_t letter) {
  return u_getIntPropertyValue(static_cast<UChar32>(letter), UCHAR_JOINING_TYPE);
}
/// Cursive joining, in logical order.
inline bool joins_next_letter(char32_t letter) {
  return get_joining_type(letter) == U_JT_DUAL_JOINING || letter == tatweel;
}
inline bool joins_previous_letter(char32_t letter) {
  return joins_next_letter(letter) || get_joining_type(letter) == U_JT_RIGHT_JOINING;
}

/// A part of a line that has one font and one direction.
struct TextRun {
  std::u32string_view text;
  size_t begin, end;
  bool is_rtl;
  bool is_arabic;  ///< Applies to the entire line, and selects the reference letter for the ascender height.
};

class Font {
 public:
  Font() = default;
  Font(const Font&) = delete;
  Font& operator=(const Font&) = delete;
  virtual ~Font() = default;

  virtual bool covers(char32_t letter) const = 0;
  /// Returns the glyphs in visual order.
  virtual std::vector<Glyph> shape(const TextRun& run, Random& random) const = 0;
  /// True if the glyphs are centre lines, which need pen simulation.
  virtual bool is_stroke_font() const { return false; }
};

/// Opens a font for HarfBuzz shaping. Its Arabic letters count as covered only if it has joining forms.
std::unique_ptr<Font> open_font(const std::string& file, unsigned index);
/// The built-in Arabic handwriting.
std::unique_ptr<Font> make_stroke_font();
inline constexpr auto stroke_font_name = "Midad Pen";

class FontSet {
 public:
  /// Throws if a name matches no font. Paths are relative to `directory`. Coverage is computed only for `alphabet`.
  FontSet(const std::vector<std::string>& names, const std::filesystem::path& directory,
          const std::set<char32_t>& alphabet);

  bool has_glyph(char32_t letter) const { return coverage_.contains(letter); }
  bool covers(size_t font, char32_t letter) const { return has_glyph(letter) && coverage_.at(letter)[font]; }
  /// Returns the index of a weighted random font, preferring those that cover all of `letters`.
  size_t choose_font(std::u32string_view letters, Random& random) const;
  const Font& operator[](size_t font) const { return *fonts_[font]; }

 private:
  std::vector<std::unique_ptr<Font>> fonts_;
  std::vector<double> weights_;
  std::map<char32_t, boost::dynamic_bitset<>> coverage_;
};

}  // namespace midad::synth
