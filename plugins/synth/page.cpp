// Lays out synthetic pages as columns of randomly chosen blocks.
#include "synth/page.hpp"

#include "synth/compositing.hpp"
#include "synth/noise.hpp"
#include "synth/page_canvas.hpp"
#include "synth/page_capture.hpp"
#include "synth/page_graphics.hpp"

namespace midad::synth {
namespace {

/// Each add_ function for a block draws it at the top of `box`, and returns its height.
class PageComposer {
 public:
  PageComposer(const Recipe& recipe, const TextSampler& text_sampler, const FontSet& fonts, Random& random)
      : recipe_(recipe),
        text_sampler_(text_sampler),
        fonts_(fonts),
        random_(random),
        unit_(random.uniform(15, 21) + 4 * std::min(recipe.wobble, 1.0)),
        pitch_(unit_ * (text_sampler.is_rtl() ? 1.7 : 1.35) * std::pow(2, std::pow(random.uniform(), 2))),
        style_(sample_style(1)),
        canvas_({cvRound(unit_ * random.uniform(28, 55)), cvRound(unit_ * random.uniform(30, 44))}, text_sampler, fonts,
                random) {}

  RenderedPage render() && {
    const cv::Size2d size = canvas_.text.size();
    const cv::Point2d margin{size.width * random_.uniform(0.02, 0.14), size.height * random_.uniform(0.02, 0.12)};
    const cv::Rect2d body(margin, cv::Point2d(size) - margin);
    const bool has_verso = is_enabled(0.16), is_textless = is_enabled(has_verso ? 0.3 : 0.07);
    if (has_verso) {
      add_column(body, &PageComposer::add_paragraph);
      canvas_.move_text_to_verso();
    }
    if (random_.chance(recipe_.rules))
      draw_paper_ruling(canvas_.graphics, body.y + pitch_ + random_.uniform(0, 0.25) * unit_, pitch_, unit_, random_);
    if (!is_textless) {
      add_body({body.x, body.y, body.width, body.height * (is_enabled(0.25) ? random_.uniform(0.2, 0.7) : 1)});
      add_margin_content(body);
    } else if (!has_verso && random_.chance(0.7)) {
      draw_picture(canvas_.graphics(body), unit_ * random_.uniform(0.6, 1.5), random_);
    }
    // Training skips a page without lines, so a textless page gets a page number.
    if (canvas_.get_line_count() == 0 || is_enabled(0.5))
      canvas_.add_line(render_number(style_, 0), {size.width * random_.uniform(0.1, 0.85), size.height - 0.7 * unit_});
    if (is_enabled(0.06)) {
      canvas_.add_unlabelled_text(canvas_.render_words(sample_style(random_.uniform(4, 7)), 0.8 * size.width),
                                  {0.15 * size.width, 0.8 * size.height}, -random_.uniform(0.4, 0.9),
                                  random_.uniform(0.12, 0.35));
    }
    if (is_enabled(0.12)) fade_text();
    if (is_enabled(is_textless ? 0.9 : 0.4)) draw_defects(canvas_.graphics, unit_, random_);

    RenderedPage page = std::move(canvas_).finish();
    page.pixels = simulate_paper(page.pixels, 4 * unit_, recipe_, random_);
    if (is_enabled(0.8)) simulate_capture(page, unit_, random_);
    return page;
  }

 private:
  using Block = double (PageComposer::*)(const cv::Rect2d& box);

  bool is_enabled(double probability) { return random_.chance(probability * recipe_.complexity); }

  WriterStyle sample_style(double scale) {
    WriterStyle style(recipe_, fonts_, text_sampler_.sample_line(random_), random_);
    style.size = scale * unit_;
    style.arch = random_.chance(0.3) ? random_.bell(0.08 + 0.25 * recipe_.wobble) : 0;
    if (is_enabled(0.15)) style.word_gap *= random_.uniform(1.3, 2.6);
    return style;
  }

  TextImage render_number(const WriterStyle& style, size_t format_index) {
    static constexpr std::array<std::u32string_view, 8> formats{U"0",    U"0",    U"00",    U"000",
                                                                U"0000", U"0.00", U"00.00", U"0,000"};
    std::u32string digits(formats[format_index == 0 ? random_.below(4) : format_index % formats.size()]);
    const char32_t zero = text_sampler_.is_rtl() && style.font % 2 == 0 ? U'\u0660' : U'0';
    for (char32_t& digit : digits) {
      if (digit == U'0')
        digit =
            zero + static_cast<char32_t>(digits.size() == 1 && zero != U'0' ? 1 + random_.below(9) : random_.below(10));
    }
    return canvas_.render_text(style, digits);
  }

  void add_rule(cv::Point2d from, cv::Point2d to, RuleStyle style = RuleStyle::solid) {
    draw_rule(canvas_.graphics, from, to, style, unit_, random_.uniform(130, 255), Random(random_.bits()));
  }

  /// Adds a line, at random with an underline, a highlight or a dark band behind it.
  void add_decorated_line(const TextImage& image, cv::Point2d origin, const cv::Rect2d& box, double band_probability) {
    if (image.coverage.empty()) return;
    canvas_.add_line(image, origin);
    const double top = origin.y - image.size * random_.uniform(1.1, 1.35),
                 bottom = origin.y + image.size * random_.uniform(0.3, 0.55);
    if (is_enabled(band_probability)) {
      const double padding = image.size * random_.uniform(0.2, 1);
      const bool is_full_width = random_.chance(0.6);
      cv::rectangle(canvas_.dark_areas, cv::Point2d((is_full_width ? box.x : origin.x) - padding, top),
                    cv::Point2d((is_full_width ? box.br().x : origin.x + image.get_width()) + padding, bottom),
                    random_.uniform(150, 255), cv::FILLED);
    } else if (is_enabled(0.025)) {
      cv::rectangle(canvas_.graphics, cv::Point2d(origin.x + random_.uniform(0, 0.5) * image.get_width(), top),
                    cv::Point2d(origin.x + random_.uniform(0.6, 1) * image.get_width(), bottom),
                    random_.uniform(40, 140), cv::FILLED);
    } else if (is_enabled(0.05)) {
      const double y = origin.y + image.size * random_.uniform(0.08, 0.35);
      add_rule({origin.x, y}, {origin.x + image.get_width(), y});
    }
  }

  void add_body(cv::Rect2d box) {
    if (is_enabled(0.12)) return add_column(box, &PageComposer::add_heading);
    if (is_enabled(0.08)) return add_column(box, &PageComposer::add_table);
    if (is_enabled(0.08)) return add_column(box, &PageComposer::add_labelled_rows);
    if (is_enabled(0.4)) box = remove_top(box, add_heading(box));
    const int column_count = random_.chance(0.4) ? 2 + static_cast<int>(box.width > 36 * unit_ && is_enabled(0.5)) : 1;
    const bool has_rules = is_enabled(0.4);
    const double gutter = unit_ * random_.uniform(has_rules ? 0.6 : 1.1 + recipe_.wobble, 2.2 + 2 * recipe_.wobble);
    const double width = (box.width - gutter * (column_count - 1)) / column_count;
    for (int i = 0; i < column_count; ++i) {
      const double left = box.x + i * (width + gutter);
      if (i > 0 && has_rules) add_rule({left - gutter / 2, box.y}, {left - gutter / 2, box.br().y});
      add_column({left, box.y, width, box.height}, &PageComposer::add_paragraph);
    }
  }

  static cv::Rect2d remove_top(const cv::Rect2d& box, double height) {
    return {box.x, box.y + height, box.width, box.height - height};
  }

  void add_column(cv::Rect2d box, Block main_block) {
    static constexpr std::array<Block, 8> other_blocks{&PageComposer::add_paragraph,     &PageComposer::add_heading,
                                                       &PageComposer::add_heading,       &PageComposer::add_table,
                                                       &PageComposer::add_labelled_rows, &PageComposer::add_separator,
                                                       &PageComposer::add_figure,        &PageComposer::add_figure};
    while (box.height > 1.4 * pitch_) {
      const Block block = is_enabled(0.45) ? random_.pick(other_blocks) : main_block;
      box = remove_top(box, (this->*block)(box) + (random_.chance(0.3) ? pitch_ : 0));
    }
  }

  int sample_row_count(const cv::Rect2d& box, double pitch, size_t max_count) {
    return std::min(2 + static_cast<int>(random_.below(max_count - 1)), cvFloor(box.height / pitch - 0.3));
  }

  double add_paragraph(const cv::Rect2d& box) {
    const double scale = is_enabled(0.12) ? random_.uniform(0.5, 0.8) : 1, pitch = scale * pitch_;
    const WriterStyle style = scale < 1 ? sample_style(scale) : style_;
    const int row_count = sample_row_count(box, pitch, 9);
    const bool is_justified = recipe_.wobble == 0 && random_.chance(0.6), is_inverted = is_enabled(0.04);
    double indent = random_.chance(0.4) ? 1.5 * style.size : 0;
    int indented_row_count = 1;
    if (row_count > 3 && !text_sampler_.is_rtl() && is_enabled(0.15)) {
      WriterStyle initial_style = style;
      indented_row_count = 2 + static_cast<int>(random_.below(2));
      initial_style.size += (indented_row_count - 1) * pitch;
      const TextImage initial = canvas_.render_text(initial_style, {U'A' + static_cast<char32_t>(random_.below(26))});
      canvas_.add_line(initial, {box.x, box.y + indented_row_count * pitch});
      indent = initial.get_width() + style.size * random_.uniform(0.15, 0.6);
    }
    for (int row = 1; row <= row_count; ++row) {
      const double left = box.x + (row <= indented_row_count ? indent : 0);
      const double width = (box.br().x - left) * (row == row_count ? random_.uniform(0.1, 0.9) : 1);
      const cv::Point2d origin{left, box.y + pitch * (row + random_.bell(0.05 * style.wobble))};
      add_decorated_line(canvas_.render_words(style, width, is_justified), origin, box, is_inverted ? 0 : 0.03);
    }
    if (is_inverted) {
      cv::rectangle(canvas_.dark_areas,
                    cv::Rect2d(box.x - 0.4 * unit_, box.y + pitch - 1.3 * style.size, box.width + 0.8 * unit_,
                               (row_count - 1) * pitch + 1.9 * style.size),
                    random_.uniform(150, 255), cv::FILLED);
    }
    return std::max(row_count, 1) * pitch;
  }

  double add_heading(const cv::Rect2d& box) {
    WriterStyle style =
        sample_style(std::min(0.6 * std::pow(7, std::pow(random_.uniform(), 1.4)), box.width / unit_ / 5));
    const double height = style.size * random_.uniform(text_sampler_.is_rtl() ? 2.1 : 1.6, 2.8);
    if (height > box.height) return pitch_;
    if (!text_sampler_.is_rtl() && random_.chance(0.25)) {
      style.letter_gap = random_.uniform(0.1, 0.6);
      style.word_gap = 1 + 2 * style.letter_gap;
    }
    const TextImage image = canvas_.render_words(style, box.width * random_.uniform(0.15, 1));
    const double indent = random_.chance(0.7) ? (box.width - image.get_width()) / 2 : 0;
    add_decorated_line(image, {box.x + indent, box.y + 0.45 * pitch_ + 0.6 * height}, box, 0.15);
    return height + 0.2 * pitch_;
  }

  double add_table(const cv::Rect2d& box) {
    const bool has_column_rules = random_.chance(0.55), has_row_rules = random_.chance(0.45),
               is_dense = random_.chance(0.35);
    const double pitch = has_row_rules ? std::max(pitch_, unit_ * random_.uniform(1.7, 3)) : pitch_;
    const double padding = unit_ * (has_column_rules ? random_.uniform(0.2, 0.6) : random_.uniform(0.6, 1.1));
    const int row_count = sample_row_count(box, pitch, 10);
    const double top = box.y + 0.4 * pitch_, bottom = top + row_count * pitch;
    const size_t dense_format = 4 + random_.below(4);
    std::vector<double> edges{box.x};
    std::vector<std::vector<TextImage>> columns;
    for (;;) {
      const bool is_numeric = is_dense || (!columns.empty() && random_.chance(0.75));
      const size_t format_index = is_dense ? dense_format : random_.pick(std::array<size_t, 8>{0, 1, 1, 2, 4, 5, 6, 7});
      const double text_width = unit_ * random_.uniform(4, 10);
      std::vector<TextImage> cells;
      cells.reserve(static_cast<size_t>(row_count));
      for (int row = 0; row < row_count; ++row) {
        cells.push_back(random_.chance(0.06) ? TextImage()
                        : is_numeric && (row > 0 || is_dense)
                            ? render_number(style_, format_index)
                            : canvas_.render_words(style_, is_numeric ? 4 * unit_ : text_width));
      }
      double width = unit_;
      for (const TextImage& cell : cells) width = std::max(width, cell.get_width());
      width += 2 * padding + (is_dense ? 0 : unit_ * random_.uniform(0, 4));
      if (edges.back() + width > box.br().x) break;
      edges.push_back(edges.back() + width);
      columns.push_back(std::move(cells));
    }
    const double alignment = random_.pick(std::array{0.0, 0.5, 1.0});
    for (int row = 0; row < row_count; ++row) {
      for (size_t i = 0; i < columns.size(); ++i) {
        const TextImage& cell = columns[i][static_cast<size_t>(row)];
        canvas_.add_line(cell, {std::lerp(edges[i] + padding, edges[i + 1] - padding - cell.get_width(), alignment),
                                top + (row + 0.5) * pitch + 0.4 * unit_});
      }
    }
    for (int row = 0; has_row_rules && row <= row_count; ++row)
      add_rule({box.x, top + row * pitch}, {edges.back(), top + row * pitch});
    for (const double x : has_column_rules ? edges : std::vector<double>()) add_rule({x, top}, {x, bottom});
    if (is_enabled(0.15) && row_count > 0)
      cv::rectangle(canvas_.dark_areas, cv::Rect2d(box.x, top, edges.back() - box.x, pitch), 220, cv::FILLED);
    return std::max(row_count, 1) * pitch + 0.6 * pitch_;
  }

  /// Rows of a receipt, a table of contents or a form: a label, then a leader or a blank, then a number.
  double add_labelled_rows(const cv::Rect2d& box) {
    const int row_count = sample_row_count(box, pitch_, 8);
    const bool has_leaders = random_.chance(0.6), has_numbers = !has_leaders || random_.chance(0.65);
    const RuleStyle leader_style = random_.chance(0.7)   ? RuleStyle::dotted
                                   : random_.chance(0.5) ? RuleStyle::solid
                                                         : RuleStyle::dashed;
    const Random leader_random(random_.bits());
    const size_t format_index = has_leaders ? 0 : random_.below(8);
    for (int row = 1; row <= row_count; ++row) {
      const double y = box.y + row * pitch_;
      const TextImage label = canvas_.render_words(style_, box.width * random_.uniform(0.15, 0.55));
      const TextImage number = has_numbers ? render_number(style_, format_index) : TextImage();
      const double label_end = box.x + label.get_width(), number_start = box.br().x - number.get_width();
      canvas_.add_line(label, {box.x, y});
      if (number_start - label_end < 1.5 * unit_) continue;
      canvas_.add_line(number, {number_start, y});
      if (has_leaders)
        draw_rule(canvas_.graphics, {label_end + 0.4 * unit_, y - 1}, {number_start - 0.2 * unit_, y - 1}, leader_style,
                  unit_, 255, leader_random);
    }
    return std::max(row_count, 1) * pitch_;
  }

  double add_separator(const cv::Rect2d& box) {
    const double y = box.y + 0.75 * pitch_, inset = random_.chance(0.3) ? 0.35 * box.width : 0;
    add_rule({box.x + inset, y}, {box.br().x - inset, y}, static_cast<RuleStyle>(random_.below(5)));
    return pitch_;
  }

  double add_figure(const cv::Rect2d& box) {
    const bool is_barcode = random_.chance(0.35);
    const double height =
        std::min(box.height - 0.6 * pitch_, unit_ * (is_barcode ? random_.uniform(1.5, 6) : random_.uniform(4, 16)));
    const double width = box.width * random_.uniform(0.3, 1);
    const cv::Rect area = cv::Rect(cv::Rect2d(box.x + (box.width - width) / 2, box.y + 0.5 * pitch_, width, height)) &
                          cv::Rect({}, canvas_.graphics.size());
    is_barcode ? draw_barcode(canvas_.graphics(area), random_) : draw_picture(canvas_.graphics(area), unit_, random_);
    return height + 0.6 * pitch_;
  }

  void add_margin_content(const cv::Rect2d& body) {
    const double quarter_turn = std::numbers::pi / 2;
    if (body.x > 2.6 * unit_ && is_enabled(0.4)) {
      const TextImage note =
          canvas_.render_words(sample_style(random_.uniform(0.7, 1)), body.height * random_.uniform(0.2, 0.8));
      const bool is_upward = random_.chance(0.6);
      canvas_.add_line(note, {body.x / 2, is_upward ? body.br().y : body.y}, is_upward ? -quarter_turn : quarter_turn);
    } else if (body.x > 4.5 * unit_ && is_enabled(0.8)) {
      const WriterStyle style = sample_style(0.7);
      const double top = random_.uniform(body.y, 0.7 * body.br().y);
      for (int row = 1; row <= 4; ++row)
        canvas_.add_line(canvas_.render_words(style, body.x - 1.5 * unit_), {0.4 * unit_, top + 0.7 * row * pitch_});
    }
    if (is_enabled(0.15)) {
      const cv::Point2d padding(0.7 * unit_, 0.5 * unit_);
      cv::rectangle(canvas_.graphics, body.tl() - padding, body.br() + padding, 230,
                    1 + static_cast<int>(random_.below(3)));
    }
  }

  /// Vertical streaks or patches of low contrast, as from a worn printer.
  void fade_text() {
    const cv::Size noise_size(canvas_.text.cols, random_.chance(0.5) ? 1 : canvas_.text.rows);
    cv::Mat1f gain =
        1 -
        0.8 * cv::min(cv::max(3 * make_value_noise(noise_size, unit_ * random_.uniform(2, 10), random_) - 0.5, 0), 1);
    cv::resize(gain, gain, canvas_.text.size());
    cv::multiply(canvas_.text, gain, canvas_.text, 1, CV_8U);
  }

  const Recipe& recipe_;
  const TextSampler& text_sampler_;
  const FontSet& fonts_;
  Random& random_;
  double unit_, pitch_;  ///< The body text's ascender height and line spacing, in pixels.
  WriterStyle style_;
  PageCanvas canvas_;
};

}  // namespace

RenderedPage render_page(const Recipe& recipe, const TextSampler& text_sampler, const FontSet& fonts, Random& random) {
  return PageComposer(recipe, text_sampler, fonts, random).render();
}

}  // namespace midad::synth
