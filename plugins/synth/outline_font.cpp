// TrueType and OpenType fonts.
#include <hb.h>
#include <unicode/uscript.h>

#include "synth/fonts.hpp"

namespace midad::synth {
namespace {

constexpr char32_t alef = 0x627, beh = 0x628;

/// Collects a glyph's outline as polygons.
struct OutlineCollector {
  static constexpr int curve_step_count = 4;
  std::vector<Contour> contours;
  cv::Point2f origin;
  float scale;

  void add_point(cv::Point2f point) { contours.back().push_back((origin + point) * scale); }
  /// Subdivides long edges, so that they can be warped.
  void add_line(cv::Point2f from, cv::Point2f to) {
    const int step_count = 1 + static_cast<int>(std::min(cv::norm(to - from) * scale * 8, 100.0));
    for (int i = 1; i <= step_count; ++i) add_point(from + (to - from) * (1.0 * i / step_count));
  }
  void add_cubic(cv::Point2f a, cv::Point2f b, cv::Point2f c, cv::Point2f d) {
    for (int i = 1; i <= curve_step_count; ++i) {
      const double t = 1.0 * i / curve_step_count, u = 1 - t;
      add_point(a * (u * u * u) + b * (3 * u * u * t) + c * (3 * u * t * t) + d * (t * t * t));
    }
  }

  /// HarfBuzz converts quadratic curves to cubic ones.
  static hb_draw_funcs_t* get_draw_functions() {
    static hb_draw_funcs_t* const draw_functions = [] {
      hb_draw_funcs_t* table = hb_draw_funcs_create();
      hb_draw_funcs_set_move_to_func(
          table,
          [](hb_draw_funcs_t*, void* self, hb_draw_state_t*, float x, float y, void*) {
            static_cast<OutlineCollector*>(self)->contours.emplace_back();
            static_cast<OutlineCollector*>(self)->add_point({x, y});
          },
          nullptr, nullptr);
      hb_draw_funcs_set_line_to_func(
          table,
          [](hb_draw_funcs_t*, void* self, hb_draw_state_t* state, float x, float y, void*) {
            static_cast<OutlineCollector*>(self)->add_line({state->current_x, state->current_y}, {x, y});
          },
          nullptr, nullptr);
      hb_draw_funcs_set_cubic_to_func(
          table,
          [](hb_draw_funcs_t*, void* self, hb_draw_state_t* state, float x1, float y1, float x2, float y2, float x,
             float y, void*) {
            static_cast<OutlineCollector*>(self)->add_cubic({state->current_x, state->current_y}, {x1, y1}, {x2, y2},
                                                            {x, y});
          },
          nullptr, nullptr);
      hb_draw_funcs_make_immutable(table);
      return table;
    }();
    return draw_functions;
  }
};

class OutlineFont : public Font {
 public:
  OutlineFont(const std::string& file, unsigned index);

  bool covers(char32_t letter) const override;
  std::vector<Glyph> shape(const TextRun& run, Random& random) const override;

 private:
  /// Returns 0 if the glyph is missing or empty.
  float get_glyph_height(char32_t letter) const;

  std::shared_ptr<hb_font_t> font_;
  bool has_joining_forms_ = false;
  float arabic_height_ = 0, latin_height_ = 0;
};

OutlineFont::OutlineFont(const std::string& file, unsigned index) {
  hb_blob_t* const bytes = hb_blob_create_from_file(file.c_str());
  hb_face_t* const face = hb_face_create(bytes, index);
  font_.reset(hb_font_create(face), hb_font_destroy);
  const auto default_height = 0.7F * static_cast<float>(hb_face_get_upem(face));
  const bool is_readable = hb_face_get_glyph_count(face) > 0;
  hb_face_destroy(face);
  hb_blob_destroy(bytes);
  if (!is_readable) throw Error(file + " is not a TrueType or OpenType font");
  hb_font_make_immutable(font_.get());
  latin_height_ = std::max(get_glyph_height(U'H'), get_glyph_height(U'd'));
  // Fonts with a small x-height are enlarged, so that their counters stay open.
  if (get_glyph_height(U'x') > 0) latin_height_ = std::min(latin_height_, 1.9F * get_glyph_height(U'x'));
  if (latin_height_ == 0) latin_height_ = default_height;
  arabic_height_ = get_glyph_height(alef) > 0 ? get_glyph_height(alef) : latin_height_;
  const std::u32string probe_text(3, beh);
  Random unused(0);
  const std::vector<Glyph> joined = OutlineFont::shape({probe_text, 0, 3, true, true}, unused);
  has_joining_forms_ = std::ranges::any_of(joined,
                                           [&](const Glyph& glyph) {
                                             return glyph.contours.size() != joined[0].contours.size() ||
                                                    glyph.advance != joined[0].advance;
                                           }) ||
                       (!joined[0].contours.empty() && joined[0].contours[0] != joined.back().contours[0]);
}

float OutlineFont::get_glyph_height(char32_t letter) const {
  hb_codepoint_t glyph = 0;
  hb_glyph_extents_t extents{};
  if (hb_font_get_nominal_glyph(font_.get(), letter, &glyph) == 0 || glyph == 0) return 0;
  hb_font_get_glyph_extents(font_.get(), glyph, &extents);
  return static_cast<float>(std::abs(extents.height));
}

bool OutlineFont::covers(char32_t letter) const {
  UErrorCode status = U_ZERO_ERROR;
  if (!has_joining_forms_ && uscript_getScript(static_cast<UChar32>(letter), &status) == USCRIPT_ARABIC) return false;
  return letter == U' ' || letter == non_joiner || get_glyph_height(letter) > 0;
}

std::vector<Glyph> OutlineFont::shape(const TextRun& run, Random&) const {
  const auto& [text, begin, end, is_rtl, is_arabic] = run;
  const std::unique_ptr<hb_buffer_t, void (*)(hb_buffer_t*)> buffer(hb_buffer_create(), hb_buffer_destroy);
  hb_buffer_add_utf32(buffer.get(), reinterpret_cast<const uint32_t*>(text.data()), static_cast<int>(text.size()),
                      static_cast<unsigned>(begin), static_cast<int>(end - begin));
  hb_buffer_set_direction(buffer.get(), is_rtl ? HB_DIRECTION_RTL : HB_DIRECTION_LTR);
  // A fixed language keeps the glyph selection independent of the user's locale.
  hb_buffer_set_language(buffer.get(), hb_language_from_string("und", -1));
  hb_buffer_guess_segment_properties(buffer.get());
  hb_shape(font_.get(), buffer.get(), nullptr, 0);
  const std::span infos(hb_buffer_get_glyph_infos(buffer.get(), nullptr), hb_buffer_get_length(buffer.get()));
  const hb_glyph_position_t* const positions = hb_buffer_get_glyph_positions(buffer.get(), nullptr);
  std::set<size_t> cluster_starts{end};
  for (const hb_glyph_info_t& info : infos) cluster_starts.insert(info.cluster);

  const float scale = 1 / (is_arabic ? arabic_height_ : latin_height_);
  std::vector<Glyph> glyphs;
  for (size_t i = 0; i < infos.size(); ++i) {
    OutlineCollector collector{{}, cv::Point(positions[i].x_offset, positions[i].y_offset), scale};
    if (infos[i].codepoint != 0) {
#if HB_VERSION_ATLEAST(7, 0, 0)
      hb_font_draw_glyph(font_.get(), infos[i].codepoint, OutlineCollector::get_draw_functions(), &collector);
#else
      hb_font_get_glyph_shape(font_.get(), infos[i].codepoint, OutlineCollector::get_draw_functions(), &collector);
#endif
    }
    glyphs.push_back({std::move(collector.contours), static_cast<float>(positions[i].x_advance) * scale,
                      infos[i].cluster, *cluster_starts.upper_bound(infos[i].cluster) - 1});
  }
  return glyphs;
}

}  // namespace

std::unique_ptr<Font> open_font(const std::string& file, unsigned index) {
  return std::make_unique<OutlineFont>(file, index);
}

}  // namespace midad::synth
