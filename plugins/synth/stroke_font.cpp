// A stroke font. Each text run gets a random style, and its joined letters form one continuous trajectory.
#include <ranges>

#include "lib/text/bidi.hpp"
#include "synth/stroke_shapes.hpp"
#include "synth/trajectory.hpp"

namespace midad::synth {
namespace {

constexpr float dot_pitch = 0.2F;

/// Positive above the letter, and negative below it.
int get_dot_count(char32_t letter, bool joins_next) {
  using namespace std::string_view_literals;
  if (U"خذزضظغفن"sv.contains(letter)) return 1;
  if (U"تقة"sv.contains(letter)) return 2;
  if (U"ثشژڤ"sv.contains(letter)) return 3;
  if (U"بج"sv.contains(letter)) return -1;
  if (letter == U'ي' || (letter == U'ی' && joins_next)) return -2;
  return U"پچ"sv.contains(letter) ? -3 : 0;
}

/// The letter whose body `letter` shares.
char32_t get_base_letter(char32_t letter) {
  constexpr std::u32string_view variants = U"پچژڤیگ۰۱۲۳۷۸۹", bases = U"بجزفىک٠١٢٣٧٨٩";
  return variants.contains(letter) ? bases[variants.find(letter)] : letter;
}

struct ParsedShape {
  const StrokeShape* source;
  std::vector<ControlStroke> strokes;
  size_t exit_stroke = 0;  ///< The stroke that continues into the next letter.
};

class ShapeTable {
 public:
  ShapeTable() {
    for (const StrokeShape& source : stroke_shapes) {
      ParsedShape shape{&source, parse_strokes(source.strokes)};
      float exit_x = 0;
      for (const auto [index, stroke] : std::views::enumerate(shape.strokes)) {
        if (stroke.back().position.y == 0 && stroke.back().position.x > exit_x) {
          exit_x = stroke.back().position.x;
          shape.exit_stroke = static_cast<size_t>(index);
        }
        for (ControlPoint& point : stroke) point.position.x *= source.forms.contains('R') ? -1 : 1;
      }
      for (const char32_t letter : source.letters) {
        for (const char form : source.forms) shapes_[{letter, form == 'R' ? 'S' : form}].push_back(shape);
      }
    }
  }

  std::span<const ParsedShape> find_shapes(char32_t letter, char form) const {
    const auto found = shapes_.find({get_base_letter(letter), form});
    return found == shapes_.end() ? std::span<const ParsedShape>() : found->second;
  }

 private:
  std::map<std::pair<char32_t, char>, std::vector<ParsedShape>> shapes_;
};

/// Parameters that are constant along a line. `cursiveness` ranges from careful naskh (0) to fast ruqaa (1).
struct StrokeStyle {
  Random allographs;
  double cursiveness, stacking, slope, smoothing, phase_lag, jitter, connector_length, elongation, piece_gap;
  double dot_shift, dot_distance, hamza_omission, final_dot_omission, lowered_alef;

  explicit StrokeStyle(Random& random)
      : allographs(random.bits()),
        cursiveness(random.uniform()),
        stacking(random.chance(0.25) ? 0.05 : random.uniform(0.2, 0.6) + 0.4 * cursiveness),
        slope(cursiveness * random.uniform(-0.08, 0.3)),
        smoothing(0.6 + random.uniform(0, 1 + 1.9 * cursiveness)),
        phase_lag(random.bell(0.5 + 0.5 * cursiveness)),
        jitter(random.uniform(0.008, 0.028)),
        connector_length(random.uniform(-0.12, 0.1)),
        elongation(random.chance(0.3) ? random.uniform(0, 0.2) : 0.01),
        piece_gap(random.uniform(0.03, 0.24)),
        dot_shift(random.bell(0.07)),
        dot_distance(random.uniform(-0.04, 0.16)),
        hamza_omission(random.chance(0.25) ? random.uniform(0, 0.6) : 0),
        final_dot_omission(random.chance(0.15) ? random.uniform(0, 0.8) : 0),
        lowered_alef(random.chance(0.45 * cursiveness) ? 0.8 : 0) {}
};

/// A letter with its combining marks, or the ligature of lam and alef.
struct Cluster {
  size_t first, last;
  char32_t body, mark_owner;  ///< They differ in the ligature, where the alef has the hamza.
  std::u32string vowel_signs = {};
};

std::vector<Cluster> split_clusters(const TextRun& run) {
  std::vector<Cluster> clusters;
  for (size_t i = run.begin; i < run.end; ++i) {
    const char32_t letter = run.is_rtl ? get_mirror_glyph(run.text[i]) : run.text[i];
    if (!clusters.empty() && is_mark(letter)) {
      clusters.back().vowel_signs += letter;
    } else if (!clusters.empty() && clusters.back().body == U'ل' && alefs.contains(letter)) {
      clusters.back().body = lam_alef;
      clusters.back().mark_owner = letter;
    } else {
      clusters.push_back({i, i, letter, letter});
    }
    clusters.back().last = i;
  }
  return clusters;
}

/// Writes pieces: maximal runs of joined letters. Until `finish_piece`, x runs leftwards.
class PieceWriter {
 public:
  PieceWriter(const ShapeTable& table, Random& random) : table_(table), random_(random), style_(random) {}

  Glyph write_piece(std::span<const Cluster> piece, char32_t next_letter) {
    bodies_.clear();
    marks_.clear();
    slope_ = std::min(style_.slope, 1.3 / static_cast<double>(piece.size()));
    for (size_t i = 0; i < piece.size(); ++i) {
      const bool joins_next = i + 1 < piece.size();
      const bool is_stacked = i > 0 && !table_.find_shapes(piece[i].body, joins_next ? 'm' : 'f').empty() &&
                              random_.chance(style_.stacking * (i == 1 || !joins_next ? 1 : 0.35));
      const char form = i == 0 ? "SI"[joins_next] : is_stacked ? "fm"[joins_next] : "FM"[joins_next];
      if (i > 0) resize_connector(is_stacked);
      write_letter(piece[i], form);
    }
    const bool is_article = piece.size() == 1 && piece[0].body == U'ا' && next_letter == U'ل';
    Glyph glyph = finish_piece(is_article && random_.chance(style_.lowered_alef));
    glyph.first = piece.front().first;
    glyph.last = piece.back().last;
    return glyph;
  }

 private:
  /// Returns the writer's preferred allograph with probability 0.7, and otherwise a random one.
  const ParsedShape& choose_shape(char32_t letter, char form) {
    const auto shapes = table_.find_shapes(letter, form);
    if (shapes.empty()) return choose_shape(letter, 'S');
    Random writer_random = style_.allographs.fork(shapes.front().source - stroke_shapes.data());
    return (random_.chance(0.7) ? writer_random : random_).pick(shapes);
  }

  cv::Matx22f make_transform(Random& writer_random) {
    const double size = std::exp(writer_random.bell(0.12) + random_.bell(0.07));
    return cv::Matx22d(
        size * std::exp(writer_random.bell(0.14) + random_.bell(0.08)), writer_random.bell(0.12) + random_.bell(0.06),
        writer_random.bell(0.07) + random_.bell(0.04) - slope_, size * std::exp(writer_random.bell(0.1)));
  }

  std::vector<Trajectory> sample_shape(const ParsedShape& shape, const cv::Matx22f& transform,
                                       const Random& writer_random) {
    std::vector<Trajectory> trajectories;
    for (ControlStroke stroke : shape.strokes) {
      for (ControlPoint& point : stroke) {
        // The writer's displacement is a function of the position, so that touching strokes stay connected.
        Random field =
            writer_random.fork(static_cast<uint64_t>(std::lround(1e6 * point.position.x + 1e3 * point.position.y)));
        const cv::Point2f displacement = cv::Point2d{field.bell(0.025) + random_.bell(style_.jitter),
                                                     field.bell(0.028) + random_.bell(style_.jitter)};
        point.position = transform * (point.position + displacement * (point.position.y == 0 ? 0.4 : 1));
      }
      trajectories.push_back(sample_spline(stroke));
    }
    return trajectories;
  }

  void write_letter(const Cluster& cluster, char form) {
    const ParsedShape& shape = choose_shape(cluster.body, form);
    Random writer_random = style_.allographs.fork(1000 + (shape.source - stroke_shapes.data()));
    const cv::Matx22f transform = make_transform(writer_random);
    std::vector<Trajectory> strokes = sample_shape(shape, transform, writer_random);
    const bool joins_previous = !bodies_.empty();
    origin_ = joins_previous ? bodies_[open_stroke_].back() - strokes[0][0] : cv::Point2f();
    for (const auto [index, stroke] : std::views::enumerate(strokes)) {
      for (cv::Point2f& point : stroke) point += origin_;
      if (index == 0 && joins_previous) {
        bodies_[open_stroke_].append_range(stroke);
        continue;
      }
      if (std::cmp_equal(index, shape.exit_stroke)) open_stroke_ = bodies_.size();
      bodies_.push_back(std::move(stroke));
    }
    const auto [x, above, below] = shape.source->marks;
    const auto get_anchor = [&](int y, double side) {
      return origin_ + transform * (cv::Point2f(cv::Point(x, y)) / 100) +
             cv::Point2f(cv::Point2d{style_.dot_shift + random_.bell(0.05),
                                     side * (style_.dot_distance + random_.uniform(0, 0.08))});
    };
    const cv::Point2f top = get_anchor(above, 1), bottom = get_anchor(below, -1);
    const bool joins_next = form == 'I' || form == 'M' || form == 'm';
    const bool omits_dots =
        shape.source->forms.ends_with('-') ||
        (!joins_next && (cluster.body == U'ي' || cluster.body == U'ة') && random_.chance(style_.final_dot_omission));
    const int dot_count = omits_dots ? 0 : get_dot_count(cluster.body, joins_next);
    add_dots(dot_count, dot_count < 0 ? bottom : top);
    add_marks(cluster, top, bottom, dot_count);
  }

  void add_dots(int dot_count, cv::Point2f anchor) {
    for (int i = 0; i < std::abs(dot_count); ++i) {
      const cv::Point2d offset =
          i == 2 ? cv::Point2d(0, 0.3 * dot_count) : cv::Point2d(std::abs(dot_count) == 1 ? 0 : i - 0.5, 0);
      marks_.push_back({anchor + cv::Point2f(offset) * dot_pitch});
    }
  }

  void add_marks(const Cluster& cluster, cv::Point2f top, cv::Point2f bottom, int dot_count) {
    const char32_t owner = cluster.mark_owner;
    if (!alefs.contains(owner) || !random_.chance(style_.hamza_omission)) {
      if (owner == U'أ' || owner == U'ؤ' || owner == U'ئ') add_mark(hamza_above, top);
      if (owner == U'إ') add_mark(hamza_above, bottom);
      if (owner == U'آ') add_mark(madda_above, top);
    }
    if (owner == U'گ') add_mark(gaf_bar, origin_ + cv::Point2f(0.1F, 1.05F));
    top.y = std::max(top.y + (dot_count > 0 ? 0.3F : 0.05F), origin_.y + 0.7F);
    bottom.y -= dot_count < 0 ? 0.3F : 0.1F;
    for (const char32_t sign : cluster.vowel_signs) {
      const bool is_below = sign == U'\u064D' || sign == U'\u0650';
      add_mark(sign, is_below ? bottom : top);
      top.y += is_below ? 0 : 0.25F;
    }
  }

  void add_mark(char32_t mark, cv::Point2f anchor) {
    const ParsedShape& shape = choose_shape(mark, 'S');
    Random writer_random = style_.allographs.fork(mark);
    for (Trajectory& stroke : sample_shape(shape, make_transform(writer_random), writer_random)) {
      for (cv::Point2f& point : stroke) point += anchor;
      marks_.push_back(std::move(stroke));
    }
  }

  void resize_connector(bool is_stacked) {
    Trajectory& stroke = bodies_[open_stroke_];
    double length = style_.connector_length + 0.25 * std::pow(random_.uniform(), 3);
    if (random_.chance(style_.elongation)) length += random_.uniform(0.3, 1.2);
    if (is_stacked) length = random_.uniform(-0.22, -0.08);
    if (length < 0)
      return stroke.resize(stroke.size() - std::min<size_t>(cvRound(-length / sample_spacing), stroke.size() / 3));
    const cv::Point2f start = stroke.back(), step = cv::Point2d(length / 2, -slope_ * length / 4);
    const cv::Point2f sag = cv::Point2d(0, -length * random_.uniform(0, 0.1));
    stroke.append_range(sample_spline({{start}, {start + step + sag}, {start + 2 * step}}));
  }

  /// A piece descends to the baseline. Tails below it, and strokes high above it, may overlap the neighbours.
  Glyph finish_piece(bool is_lowered_alef) {
    Glyph glyph;
    const float baseline = origin_.y * static_cast<float>(random_.uniform(0.6, 1));
    const float overlap = static_cast<float>(random_.uniform(0.2, 1) * style_.cursiveness);
    float min_x = HUGE_VALF, max_x = -HUGE_VALF;
    for (const Trajectory& stroke : bodies_) {
      for (const cv::Point2f& point : stroke) {
        const float y = point.y - baseline, inset = overlap * std::max({0.0F, -y - 0.1F, 0.6F * (y - 0.7F)});
        min_x = std::min(min_x, point.x + inset);
        max_x = std::max(max_x, point.x - inset);
      }
      append_outline(smooth_trajectory(stroke, style_.smoothing, style_.phase_lag), glyph.contours);
    }
    for (const Trajectory& stroke : marks_)
      append_outline(smooth_trajectory(stroke, 0.3 + style_.smoothing / 2, 0), glyph.contours);
    const auto gap = static_cast<float>(style_.piece_gap + (bodies_[0].size() == 1 ? 0.14 : 0));
    glyph.advance = is_lowered_alef ? 0.02F : std::max(max_x - min_x, 0.05F) + gap;
    const cv::Point2f shift = is_lowered_alef ? cv::Point2d{-random_.uniform(0, 0.25), -random_.uniform(0.35, 0.7)}
                                              : cv::Point2d(-gap / 2, -baseline);
    for (Contour& contour : glyph.contours) {
      for (cv::Point2f& point : contour)
        point = cv::Point2f(glyph.advance + min_x - point.x, point.y * (is_lowered_alef ? 0.5F : 1)) + shift;
    }
    return glyph;
  }

  const ShapeTable& table_;
  Random& random_;
  const StrokeStyle style_;
  std::vector<Trajectory> bodies_, marks_;
  size_t open_stroke_ = 0;
  cv::Point2f origin_;  ///< The origin of the previous letter.
  double slope_ = 0;
};

class StrokeFont : public Font {
 public:
  bool is_stroke_font() const override { return true; }
  bool covers(char32_t letter) const override {
    return letter == U' ' || letter == non_joiner || !table_.find_shapes(letter, 'S').empty();
  }

  std::vector<Glyph> shape(const TextRun& run, Random& random) const override {
    const std::vector<Cluster> clusters = split_clusters(run);
    const auto are_joined = [](const Cluster& earlier, const Cluster& later) {
      return joins_next_letter(earlier.body) && (later.body == lam_alef || joins_previous_letter(later.body));
    };
    PieceWriter writer(table_, random);
    std::vector<Glyph> glyphs;
    for (const auto piece : clusters | std::views::chunk_by(are_joined)) {
      const Cluster& front = piece.front();
      const size_t next_index = piece.back().last + 1;
      if (table_.find_shapes(front.body, 'S').empty()) {
        glyphs.push_back({{}, front.body == U' ' ? 0.35F : 0, front.first, front.last});
      } else {
        glyphs.push_back(writer.write_piece(piece, next_index < run.end ? run.text[next_index] : U' '));
      }
    }
    if (run.is_rtl) std::ranges::reverse(glyphs);
    return glyphs;
  }

 private:
  ShapeTable table_;
};

}  // namespace

std::unique_ptr<Font> make_stroke_font() { return std::make_unique<StrokeFont>(); }

}  // namespace midad::synth
