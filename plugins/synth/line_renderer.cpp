#include "synth/line_renderer.hpp"

#include <ft2build.h>
#include FT_OUTLINE_H

#include "lib/text/bidi.hpp"
#include "synth/noise.hpp"
#include "synth/text_sampler.hpp"

namespace midad::synth {
namespace {

/// Adds the diacritics, elongations and deletions that are rendered but not transcribed.
std::u32string add_diacritics(std::u32string_view text, const FontSet& fonts, const WriterStyle& style,
                              Random& random) {
  constexpr std::u32string_view alefs = U"\u0627\u0622\u0623\u0625";
  constexpr char32_t lam = 0x644, fathatan = 0x64B, shadda = 0x651;
  std::u32string rendered_text;
  const auto append_if_covered = [&](char32_t extra) {
    rendered_text.append(fonts.covers(style.font, extra) ? 1 : 0, extra);
  };
  for (size_t i = 0; i < text.size(); ++i) {
    const char32_t letter = text[i], next = i + 1 < text.size() ? text[i + 1] : U' ';
    is_mark(letter) ? append_if_covered(letter) : rendered_text.push_back(letter);
    if (letter == U' ' && fonts[style.font].is_stroke_font() && random.chance(0.008))
      rendered_text += {deletion_mark, U' '};
    if (!joins_previous_letter(letter) || is_mark(next)) continue;
    // Unvowelled text often keeps fathatan on a final alef.
    if (letter == alefs[0] && !is_letter(next) && random.chance(0.2)) append_if_covered(fathatan);
    if (letter == U'ى' && random.chance(0.06)) append_if_covered(superscript_alef);
    if (letter != alefs[0] && random.chance(style.vowel_signs)) {
      const char32_t sign = random.pick(vowel_signs);
      append_if_covered(sign);
      if (sign == shadda && random.chance(0.6)) append_if_covered(vowel_signs[random.below(7)]);
    }
    if (!joins_next_letter(letter) || !joins_previous_letter(next) ||
        (letter == lam && alefs.find(next) != std::u32string::npos) || !random.chance(style.stretch))
      continue;
    for (size_t remaining_count = 1 + random.below(style.wobble > 0 ? 2 : 4); remaining_count > 0; --remaining_count)
      append_if_covered(tatweel);
  }
  return rendered_text;
}

/// Returns the glyphs in visual order. Characters missing from the style's font use a fallback font.
std::vector<Glyph> shape_line(std::u32string_view text, const FontSet& fonts, const WriterStyle& style, bool is_rtl,
                              Random& random) {
  const std::vector<VisualIndex> order = get_visual_order(text, is_rtl);
  std::u32string missing;
  std::ranges::copy_if(text, std::back_inserter(missing),
                       [&](char32_t letter) { return !fonts.covers(style.font, letter); });
  const size_t fallback_font = missing.empty() ? style.font : fonts.choose_font(missing, random);
  std::vector<size_t> font_indices(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    font_indices[i] = is_mark(text[i]) && i > 0              ? font_indices[i - 1]
                      : fonts.covers(style.font, text[i])    ? style.font
                      : fonts.covers(fallback_font, text[i]) ? fallback_font
                                                             : fonts.choose_font(text.substr(i, 1), random);
  }
  std::vector<Glyph> glyphs;
  for (auto run = order.begin(), end = run; run != order.end(); run = end) {
    end = std::find_if(run, order.end(), [&](const VisualIndex& other) {
      return other.is_rtl != run->is_rtl || font_indices[other.index] != font_indices[run->index];
    });
    const auto [first, last] = std::ranges::minmax(std::span(run, end), {}, &VisualIndex::index);
    std::ranges::move(
        fonts[font_indices[run->index]].shape({text, first.index, last.index + 1, run->is_rtl, is_rtl}, random),
        std::back_inserter(glyphs));
  }
  return glyphs;
}

/// Marks the code points of parenthesised footnote numbers, which are rendered as superscripts.
std::vector<bool> find_footnote_marks(std::u32string_view text, Random& random) {
  std::vector<bool> is_superscript(text.size());
  for (size_t open = text.find(U'('); open != std::u32string::npos; open = text.find(U'(', open + 1)) {
    size_t close = open + 1;
    while (close < text.size() && u_isdigit(static_cast<UChar32>(text[close]))) ++close;
    if (close > open + 1 && close < std::min(open + 4, text.size()) && text[close] == U')' && random.chance(0.7))
      std::fill(is_superscript.begin() + static_cast<ptrdiff_t>(open),
                is_superscript.begin() + static_cast<ptrdiff_t>(close + 1), true);
  }
  return is_superscript;
}

/// Positions the glyphs, and returns the line's length. Each run of joined letters gets a random offset, slope and
/// scale.
double position_glyphs(std::vector<Glyph>& glyphs, std::u32string_view text, const WriterStyle& style, Random& random) {
  const std::vector<bool> is_superscript = find_footnote_marks(text, random);
  const auto is_punctuation = [&](const Glyph& glyph) { return u_ispunct(static_cast<UChar32>(text[glyph.first])); };
  const auto are_joined = [&](const Glyph& remaining_count, const Glyph& right) {
    const auto [earlier, later] = std::minmax(remaining_count.first, right.first);
    const size_t last = remaining_count.first < right.first ? remaining_count.last : right.last;
    size_t base = last;
    while (base > earlier && is_mark(text[base])) --base;
    return earlier == later || (joins_next_letter(text[base]) && joins_previous_letter(text[later]));
  };
  double x = 0;
  for (auto piece = glyphs.begin(), end = piece; piece != glyphs.end(); piece = end) {
    for (++end; end != glyphs.end() && are_joined(*(end - 1), *end);) ++end;
    // Non-Arabic letters get less jitter, since their font may join them.
    const bool is_arabic = joins_previous_letter(text[piece->first]), is_space = text[piece->first] == U' ';
    const double jitter = style.wobble * (is_arabic ? 1 : 0.35),
                 superscript_scale = is_superscript[piece->first] ? 0.6 : 1;
    const double scale = superscript_scale * std::exp(random.bell(0.09 * jitter)), tilt = random.bell(0.06 * jitter);
    const double offset_y = (superscript_scale < 1 ? 0.55 : 0) + random.bell(0.07 * jitter);
    const double length =
        scale * std::accumulate(piece, end, 0.0, [](double sum, const Glyph& glyph) { return sum + glyph.advance; });
    const double center_x = x + length / 2;
    for (Glyph& glyph : std::span(piece, end)) {
      for (Contour& contour : glyph.contours) {
        for (cv::Point2f& point : contour) {
          const double along = x + scale * point.x;
          point = cv::Point2d(along, offset_y + scale * point.y + tilt * (along - center_x));
        }
      }
      x += scale * glyph.advance;
    }
    if (is_space) {
      const bool precedes_footnote = piece->first + 1 < text.size() && is_superscript[piece->first + 1];
      x += (precedes_footnote
                ? 0.05
                : std::clamp(length, 0.3, 0.6) * style.word_gap * std::exp(random.bell(0.4 * style.spacing))) -
           length;
    }
    x += style.letter_gap * (is_arabic ? 1.5 : 1) + random.bell(0.05 * jitter);
    if (style.pads_punctuation && end != glyphs.end() && !is_space && text[end->first] != U' ' &&
        !is_superscript[piece->first] && !is_superscript[end->first] &&
        is_punctuation(*piece) != is_punctuation(*end) && (is_arabic || joins_previous_letter(text[end->first])))
      x += random.uniform(0.03, 0.2);
  }
  return x;
}

/// Applies smooth random distortion, and converts to pixel coordinates with y down.
class Warp {
 public:
  Warp(const WriterStyle& style, double length, Random& random)
      : style_(style), length_(std::max(length, 1.0)), tilt_(random.bell(style.wobble * 0.3 / (2 + length_))) {
    for (int i = 0; i < 8; ++i) noises_.emplace_back(random);
  }

  cv::Point2f operator()(cv::Point2d point) const {
    constexpr double x_height = 0.5;
    double x = point.x, y = point.y;
    y = y > x_height ? x_height + (y - x_height) * style_.ascender_scale : y < 0 ? y * style_.descender_scale : y;
    double slant = style_.slant;
    if (const double w = style_.wobble; w > 0) {
      const double u = x, v = y;
      x += w * (0.1 * noises_[0](u / 0.7) + 0.06 * noises_[1](u / 0.5, v / 0.5) + 0.018 * noises_[2](u / 0.2, v / 0.2));
      y = y * std::exp(0.22 * w * noises_[3](u / 0.8)) +
          w * (0.07 * noises_[4](u / 0.45, v / 0.6) + 0.018 * noises_[5](u / 0.2, v / 0.2) +
               0.12 * noises_[6](u / 2.5));
      slant += 0.15 * w * noises_[7](u / 1.3);
    }
    const double center_offset = point.x / length_ - 0.5;
    return cv::Point2d(x * style_.width + slant * y,
                       -(y + tilt_ * point.x + 4 * style_.arch * center_offset * center_offset)) *
           style_.size;
  }

 private:
  const WriterStyle& style_;
  double length_, tilt_;
  std::vector<Noise> noises_;
};

/// Adds the coverage of `glyph`, translated by -`origin`, to `image`.
void rasterize_glyph(const Glyph& glyph, cv::Point2f origin, cv::Mat1b& image) {
  thread_local const std::unique_ptr<FT_LibraryRec_, FT_Error (*)(FT_Library)> library(
      [] {
        FT_Library handle = nullptr;
        if (FT_Init_FreeType(&handle) != 0) throw Error("FT_Init_FreeType failed");
        return handle;
      }(),
      FT_Done_FreeType);
  FT_Outline outline{};
  std::vector<FT_Vector> points;
  std::vector<std::remove_pointer_t<decltype(outline.contours)>> ends;
  for (const Contour& contour : glyph.contours) {
    // FreeType has y up, in 64ths of a pixel.
    for (const cv::Point2f& point : contour)
      points.push_back({std::lround(64 * (point.x - origin.x)),
                        std::lround(64 * (static_cast<float>(image.rows) - point.y + origin.y))});
    ends.push_back(static_cast<int16_t>(points.size() - 1));
  }
  if (points.empty() || points.size() > INT16_MAX) return;
  std::vector<std::remove_pointer_t<decltype(outline.tags)>> tags(points.size(), FT_CURVE_TAG_ON);
  outline = {static_cast<decltype(outline.n_contours)>(ends.size()),
             static_cast<decltype(outline.n_points)>(points.size()),
             points.data(),
             tags.data(),
             ends.data(),
             0};
  FT_Raster_Params raster{};
  raster.flags = FT_RASTER_FLAG_AA | FT_RASTER_FLAG_DIRECT | FT_RASTER_FLAG_CLIP;
  raster.clip_box = {0, 0, image.cols, image.rows};
  raster.user = &image;
  raster.gray_spans = [](int y, int count, const FT_Span* spans, void* user) {
    auto& target = *static_cast<cv::Mat1b*>(user);
    for (const FT_Span& span : std::span(spans, static_cast<size_t>(count))) {
      for (uint8_t& pixel : std::span(target[target.rows - 1 - y] + span.x, span.len))
        pixel = cv::saturate_cast<uint8_t>(pixel + span.coverage);
    }
  };
  FT_Outline_Render(library.get(), &outline, &raster);
}

/// Dilates or erodes the strokes, and roughens their edges.
cv::Mat1b simulate_ink_spread(const cv::Mat1b& coverage, const WriterStyle& style, Random& random) {
  cv::Mat1b blurred, result;
  cv::GaussianBlur(coverage, blurred, {}, style.size * (0.012 + 0.03 * std::max(style.weight, 0.0)));
  const double threshold = 110 - (style.weight > 0 ? 65 : 25) * style.weight, gain = 2.2;
  cv::Mat1f level;
  cv::multiply(blurred, 1 + random.uniform(0, 0.3) * make_value_noise(blurred.size(), random.uniform(1.5, 6), random),
               level, 1, CV_32F);
  level.convertTo(result, CV_8U, gain, std::min(128 - gain * threshold, 0.0));
  return cv::countNonZero(result > 128) > cv::countNonZero(coverage > 60) * 0.7 ? result : coverage;
}

}  // namespace

WriterStyle::WriterStyle(const Recipe& recipe, const FontSet& fonts, std::u32string_view sample, Random& random) {
  std::u32string letters;
  std::ranges::copy_if(sample, std::back_inserter(letters), is_letter);
  font = fonts.choose_font(letters.empty() ? sample : letters, random);
  wobble = recipe.wobble * random.uniform(0.5, 1.3);
  spacing = recipe.spacing;
  width = std::exp(random.bell(0.09 + 0.12 * recipe.wobble + 0.15 * recipe.scene) -
                   0.05 * (recipe.wobble + 2 * recipe.scene));
  slant = random.bell(0.015 + 0.15 * recipe.wobble);
  // Writers make the small letters larger than type does.
  ascender_scale = std::exp(random.bell(0.05 + 0.25 * recipe.wobble) - 0.15 * recipe.wobble);
  if (fonts[font].is_stroke_font()) {
    size *= 1.1;
    width *= 1.1;
    ascender_scale *= 0.78;
  }
  descender_scale = std::exp(random.bell(0.05 + 0.2 * recipe.wobble) - 0.1 * recipe.wobble);
  letter_gap = 0.2 * spacing * (std::pow(random.uniform(), 3) - 0.08);
  word_gap = std::exp(random.uniform(-0.2, 0.2) + spacing * random.uniform(0, 0.9)) + 4 * std::max(letter_gap, 0.0);
  weight = random.uniform(-0.6, recipe.wobble > 0.5 ? 0.3 : 1);
  if (random.chance(recipe.pen) || fonts[font].is_stroke_font())
    pen = 0.03 * std::pow(fonts[font].is_stroke_font() ? 4.8 : 3.8, std::pow(random.uniform(), 1.3));
  if (random.chance(recipe.vowel_signs)) vowel_signs = std::pow(random.uniform(0.2, 0.95), 2);
  if (random.chance(recipe.stretch)) stretch = random.uniform(0.03, 0.35);
  merges_two_dots = random.chance(0.55);
  merges_three_dots = random.chance(merges_two_dots ? 0.85 : 0.3);
  pads_punctuation = random.chance(0.4);
  if (random.chance(0.2 * recipe.scene)) arch = random.bell(0.4);
}

std::optional<RenderedLine> render_line(const FontSet& fonts, const WriterStyle& style, std::u32string_view text,
                                        bool is_rtl, Random& random) {
  const std::u32string rendered_text = add_diacritics(text, fonts, style, random);
  std::vector<Glyph> glyphs = shape_line(rendered_text, fonts, style, is_rtl, random);
  const double length = position_glyphs(glyphs, rendered_text, style, random);
  const Warp warp(style, length, random);
  cv::Rect box;
  for (Glyph& glyph : glyphs) {
    for (Contour& contour : glyph.contours) {
      for (cv::Point2f& point : contour) point = warp(point);
      box |= cv::boundingRect(contour);
    }
  }
  if (box.width > INT16_MAX - 100 || box.height > 1000) return std::nullopt;
  const int margin = cvCeil(0.25 * style.size);
  const cv::Point2f origin = box.tl() - cv::Point(margin, margin);
  cv::Mat1b coverage = cv::Mat1b::zeros(box.size() + cv::Size(2 * margin, 2 * margin));
  for (const Glyph& glyph : glyphs) rasterize_glyph(glyph, origin, coverage);
  coverage = style.pen > 0 ? render_pen_strokes(coverage, style, random) : simulate_ink_spread(coverage, style, random);

  cv::Rect ink_bounds = cv::boundingRect(coverage > 30);
  if (ink_bounds.empty()) ink_bounds = {{}, coverage.size()};
  RenderedLine ink{coverage(ink_bounds), {}};
  const int segment_count = 1 + cvRound(length / 4);
  for (int i = 0; i <= segment_count; ++i)
    ink.baseline.push_back(warp({length * i / segment_count, 0}) - origin - cv::Point2f(ink_bounds.tl()));
  return ink;
}

}  // namespace midad::synth
