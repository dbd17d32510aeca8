// Renders fragments of HTML and SVG. Every function that takes users' text escapes it.
#pragma once

#include <midad/document.hpp>

namespace midad::report {

std::string escape_html(std::string_view text);
/// Escapes `text` and wraps it in a bidi isolate, so that it does not reorder the surrounding text.
std::string isolate_text(std::string_view text);

/// A value of the port type `type`: as an image or chart if the type has one.
std::string render_value(std::string_view type, const Value& value);

/// A page with its lines drawn on it, beside their text.
std::string render_page(const Page& page, const Document& document);

struct Series {
  std::string name;
  std::vector<std::pair<double, double>> points;
};
std::string render_line_chart(const std::vector<Series>& series, std::string_view x_title, std::string_view y_title);

/// The evaluations of `midad compare`.
std::string render_comparison(const Value& evaluations);

/// The pipeline's nodes, as the host describes them.
std::string render_graph(const Value& nodes);

}  // namespace midad::report
