// Renders texts, pages and port values as HTML.
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <format>
#include <midad/opencv.hpp>
#include <opencv2/imgproc.hpp>

#include "lib/image_io/image_file.hpp"
#include "lib/page_export/resolved_page.hpp"
#include "report/html.hpp"

namespace midad::report {
namespace {

constexpr size_t max_list_items = 8;

std::string make_data_url(cv::Mat grey) {
  constexpr double max_pixel_count = 1e6;
  if (const double scale = std::sqrt(max_pixel_count / static_cast<double>(grey.total())); scale < 1)
    cv::resize(grey, grey, {cvCeil(grey.cols * scale), cvCeil(grey.rows * scale)}, 0, 0, cv::INTER_AREA);
  const std::string png = encode_png(grey);
  namespace codec = boost::archive::iterators;
  using Base64 = codec::base64_from_binary<codec::transform_width<const char*, 6, 8>>;
  return "data:image/png;base64," + std::string(Base64(png.data()), Base64(png.data() + png.size())) +
         std::string((3 - png.size() % 3) % 3, '=');
}

std::string render_image(const cv::Mat& grey, int min_height) {
  if (grey.empty()) return "<i>empty</i>";
  return std::format(R"(<img alt="" width="{}" src="{}">)", grey.cols * std::max(1, min_height / grey.rows),
                     make_data_url(grey));
}

/// Transposed, so that frames run from left to right. High values are dark.
std::string render_heat_map(const cv::Mat& values) {
  if (values.empty()) return "<i>no frames</i>";
  cv::Mat grey;
  cv::normalize(values.t(), grey, 0, 255, cv::NORM_MINMAX, CV_8U);
  return render_image(255 - grey, 128);
}

std::string render_bar_chart(const Features& features) {
  if (features.size() == 0) return "<i>empty</i>";
  const float min_value = std::min(0.0F, std::ranges::min(features)),
              max_value = std::max(min_value + 1e-20F, std::ranges::max(features));
  const auto to_y = [&](float value) { return 100 * (max_value - value) / (max_value - min_value); };
  std::string path;
  for (size_t i = 0; i < features.size(); ++i)
    path += std::format("M{}.5 {:.0f}V{:.0f}", i, to_y(0), to_y(features[i]));
  return std::format(
      R"(<svg class="bars" viewBox="0 0 {} 100" preserveAspectRatio="none"><path d="{}"/></svg><small>{} values, {:.3g} to {:.3g}</small>)",
      features.size(), path, features.size(), std::ranges::min(features), std::ranges::max(features));
}

std::string render_reading(const Reading& reading) {
  std::string html =
      std::format(R"(<span class="text">{}</span><small>confidence {:.3f}{}</small>)", isolate_text(reading.text),
                  reading.confidence, reading.rejected ? ", <b>rejected</b>" : "");
  for (size_t i = 1; i < std::min<size_t>(3, reading.candidates.size()); ++i) {
    html += std::format("<small>then {} at {:.3f}</small>", isolate_text(reading.candidates[i].text),
                        reading.candidates[i].score);
  }
  return html;
}

std::string render_table(const ResolvedRegion& region) {
  std::string html = region.direction == Direction::rtl ? R"(<table dir="rtl">)" : "<table>";
  for (const auto& row : get_cell_texts(region.table)) {
    html += "<tr>";
    for (const std::string& text : row) html += "<td>" + isolate_text(text);
  }
  return html + "</table>";
}

}  // namespace

std::string escape_html(std::string_view text) {
  std::string html;
  for (const char character : text)
    html += std::string_view("&<>\"'").find(character) == std::string_view::npos ? std::string(1, character)
                                                                                 : std::format("&#{};", int{character});
  return html;
}

std::string isolate_text(std::string_view text) { return "<bdi>" + escape_html(text) + "</bdi>"; }

std::string render_page(const Page& page, const Document& document) {
  const ResolvedPage layout(page, document);
  const int font_size = std::max(layout.width, layout.height) / 55;
  std::string shapes, texts;
  int number = 0;
  for (const ResolvedRegion& region : layout.regions) {
    const auto type_name = EnumTraits<RegionType>::names.at(static_cast<size_t>(region.type));
    if (region.type != RegionType::unknown || region.is_cell)
      shapes += std::format(R"(<path class="region" d="M{}Z"/>)", format_points(region.polygon, ','));
    if (region.type != RegionType::unknown && !region.is_cell) texts += std::format("<h4>{}</h4>", type_name);
    if (!region.table.empty()) texts += render_table(region);
    std::string items;
    const int first_number = number + 1;
    for (const ResolvedLine& line : region.lines) {
      const auto& [x, y] = line.is_rtl() ? line.baseline.back() : line.baseline.front();
      shapes +=
          std::format(R"(<g><title>{}</title><polygon points="{}"/><polyline points="{}"/>)", escape_html(line.text),
                      format_points(line.polygon, ','), format_points(line.baseline, ','));
      if (!region.is_cell) {
        shapes += std::format(R"(<text x="{}" y="{}" font-size="{}">{}</text>)", x, y, font_size, ++number);
        items += std::format("<li>{} <small>{:.2f}</small>", isolate_text(line.text), line.confidence);
      }
      shapes += "</g>";
    }
    if (!items.empty()) texts += std::format(R"(<ol start="{}">{}</ol>)", first_number, items);
  }
  return std::format(
      R"(<div class="page"><svg viewBox="0 0 {0} {1}"><image width="{0}" height="{1}" href="{2}"/>{3}</svg><div>{4}</div></div>)",
      layout.width, layout.height, make_data_url(view(Image(document.scan))), shapes, texts);
}

std::string render_value(std::string_view type, const Value& value) {
  if (!value) return "<i>nothing</i>";
  if (value.is_error()) return "<b>" + escape_html(value.text()) + "</b>";
  if (value.kind() == MIDAD_LIST) {
    std::string html;
    for (const Value& item : value.items().first(std::min(max_list_items, value.size())))
      html += "<div>" + render_value(type, item) + "</div>";
    return html;
  }
  if (type == Image::type) return render_image(view(Image(value)), 64);
  if (type == Binary::type) return render_image(view(Binary(value)) == 0, 64);
  if (type == Features::type) return render_bar_chart(Features(value));
  if (type == Frames::type) return render_heat_map(view(Frames(value)));
  if (type == Reading::type) return render_reading(Reading(value));
  if (type != Scores::type) return "<i>" + escape_html(type) + "</i>";
  const Scores scores(value);
  cv::Mat probabilities;
  if (scores.log_probabilities.size() > 0) cv::exp(view(scores.log_probabilities), probabilities);
  return render_heat_map(probabilities);
}

}  // namespace midad::report
