// Stages that remove noise and rules.
#include <midad/plugin.hpp>

#include "preprocess/frame.hpp"

namespace midad {
namespace {

/// Removes the components that satisfy `should_remove`. Returns nothing if none remain.
template <class Predicate>
std::optional<Binary> remove_components(const Binary& image, const Runs& runs, const Components& components,
                                        const Predicate& should_remove) {
  const auto removed_count = static_cast<size_t>(std::ranges::count_if(components.items, should_remove));
  if (removed_count == components.items.size()) return std::nullopt;
  if (removed_count == 0) return image;
  Runs remaining_runs;
  for (size_t i = 0; i < runs.size(); ++i) {
    if (!should_remove(components.items[components.run_labels[i]])) remaining_runs.push_back(runs[i]);
  }
  return rasterize_runs(remaining_runs, {0, 0, image.width(), image.height()}, image.to_page());
}

struct RemoveSpecks {
  static constexpr auto name = "remove_specks";
  static constexpr auto summary =
      "Removes components that are too small to be dots at the image's stroke width. An image of only specks yields "
      "nothing.";
  double size = 0.1, max_distance = 8;
  int min_text_size = 4;

  void declare(Params& p) {
    p.add("size", size, "The maximum area of a speck, as a fraction of the squared stroke width.").range(0, 100);
    p.add("reach", max_distance,
          "Dots more than this many stroke widths from the text's bounding box are also removed.")
        .range(0, 10000);
    p.add("least_writing", min_text_size,
          "The image is blank if no component has at least this width or height in pixels.")
        .range(1, 1000);
  }

  std::optional<Binary> operator()(const Binary& image) const {
    const Runs runs = extract_runs(image);
    if (runs.empty()) return std::nullopt;
    std::vector<int> lengths(runs.size());
    std::ranges::transform(runs, lengths.begin(), &Run::length);
    // Runs overestimate the width of slanted strokes, so the stroke width is a low quantile of the run lengths.
    const auto quantile = lengths.begin() + std::ssize(lengths) / 3;
    std::ranges::nth_element(lengths, quantile);
    const double stroke_width = *quantile;
    const Components components(runs);
    const auto is_small = [&](const Components::Component& component) {
      return std::max(component.box.width(), component.box.height()) < min_text_size;
    };
    if (std::ranges::all_of(components.items, is_small)) return std::nullopt;
    const int max_area = std::ranges::max(components.items, {}, &Components::Component::area).area;
    const auto is_minor = [&](const Components::Component& component) {
      return component.area < std::min<double>(max_area, 4 * stroke_width * stroke_width);
    };
    Box text_bounds;
    for (size_t i = 0; i < runs.size(); ++i) {
      if (!is_minor(components.items[components.run_labels[i]])) text_bounds.unite(runs[i].get_box());
    }
    return remove_components(image, runs, components, [&](const Components::Component& component) {
      const Box& box = component.box;
      const int gap = std::max({text_bounds.left - box.right, box.left - text_bounds.right,
                                text_bounds.top - box.bottom, box.top - text_bounds.bottom});
      return (component.area < size * stroke_width * stroke_width &&
              std::max(box.width(), box.height()) <= stroke_width) ||
             gap > max_distance * stroke_width;
    });
  }
};

struct RemoveRules {
  static constexpr auto name = "remove_rules";
  static constexpr auto summary =
      "Removes a form's rules, including where strokes cross them, and frame fragments at the top and bottom.";
  double length = 0.9, margin = 0.08;
  int min_length = 64;

  void declare(Params& p) {
    p.add("length", length, "The minimum length of a rule, as a fraction of the image's width or height.")
        .range(0.1, 1);
    p.add("shortest", min_length, "The minimum length of a rule in pixels; smaller images are unchanged.")
        .range(8, 10000);
    p.add("margin", margin,
          "Flat components within this fraction of the height from the top or bottom are frame fragments.")
        .range(0, 0.5);
  }

  std::optional<Binary> operator()(const Binary& scan) const {
    if (std::max(scan.width(), scan.height()) < min_length) return scan;
    Runs runs = extract_runs(scan);
    const Binary image = erase_spanning_rules(scan, runs);
    if (image.data() != scan.data()) runs = extract_runs(image);
    const double edge_margin = margin * image.height();
    return remove_components(image, runs, Components(runs), [&](const Components::Component& component) {
      const Box& box = component.box;
      return is_frame_fragment(box, image.height(), edge_margin, min_length) ||
             (is_flat(box) && box.width() >= get_min_length(image.width()));
    });
  }

 private:
  double get_min_length(int extent) const { return std::max(length * extent, 1.0 * min_length); }

  /// Erases thin horizontal rules that span the image, except in the columns where a stroke touches them.
  Binary erase_spanning_rules(const Binary& scan, const Runs& runs) const {
    std::vector<int> rows;
    for (const Run& run : runs) {
      if (run.length() >= get_min_length(scan.width())) rows.push_back(run.y);
    }
    if (rows.empty()) return scan;
    Binary image = rasterize_runs(runs, {0, 0, scan.width(), scan.height()}, scan.to_page());
    const auto is_ink = [&](int x, int y) { return y >= 0 && y < scan.height() && scan.at(x, y) != 0; };
    for (size_t first = 0, last = 0; first < rows.size(); first = ++last) {
      while (last + 1 < rows.size() && rows[last + 1] <= rows[last] + 1) ++last;
      if (rows[last] - rows[first] >= 2 + scan.height() / 25) continue;
      // Includes one row on each side, since scanned rules have rough edges.
      const int top = std::max(rows[first] - 1, 0), bottom = std::min(rows[last] + 1, scan.height() - 1);
      for (int x = 0; x < scan.width(); ++x) {
        if (is_ink(x, top - 1) || is_ink(x, bottom + 1)) continue;
        for (int y = top; y <= bottom; ++y) image.at(x, y) = 0;
      }
    }
    return image;
  }
};

}  // namespace

MIDAD_PLUGIN(RemoveSpecks, RemoveRules)

}  // namespace midad
