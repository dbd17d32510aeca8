#include "input/document_loader.hpp"

#include <format>
#include <midad/opencv.hpp>
#include <midad/services.hpp>
#include <opencv2/imgproc.hpp>

#include "input/directory_index.hpp"
#include "input/layout_fitting.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

/// The image that pipelines get. Its `to_page` maps to `decoded.pixels`, in which all results are given.
Image resample_to_square_pixels(const DecodedImage& decoded) {
  constexpr double tolerance = 1.05;
  const double aspect = decoded.pixel_aspect;
  if (aspect < tolerance && 1 / aspect < tolerance) return from_mat<Image>(decoded.pixels);
  const cv::Size2d stored = decoded.pixels.size();
  const cv::Size2d size(std::round(stored.width / std::min(aspect, 1.0)),
                        std::round(stored.height * std::max(aspect, 1.0)));
  check_pixel_count(static_cast<size_t>(size.width), static_cast<size_t>(size.height));
  cv::Mat resampled;
  cv::resize(decoded.pixels, resampled, size);
  return from_mat<Image>(resampled, {{stored.width / size.width, 0, 0, 0, stored.height / size.height, 0}});
}

/// `scan` and `image` are both errors if the file cannot be read.
struct PageImages {
  Value scan, image;

  explicit PageImages(const DecodedImage& decoded)
      : scan(from_mat<Image>(decoded.pixels)), image(resample_to_square_pixels(decoded)) {}
  explicit PageImages(const Value& error) : scan(error), image(error) {}
};

Document make_document(const PageImages& images, const fs::path& file, std::vector<InputLine> lines) {
  Document document;
  if (!images.scan.is_error()) document.scan = images.scan;
  document.file = file.string();
  document.lines = std::move(lines);
  return document;
}

InputLine make_undivided_line(const PageImages& images) { return InputLine().set(&InputLine::image, images.image); }

Points transform_points(const Path& path, const Affine& transform) {
  Points points;
  for (const Point& point : path) points.emplace_back(transform(point).x, transform(point).y);
  return points;
}

/// A baseline for the writers, three quarters down a line that was measured from its outline alone.
Path estimate_baseline(const Line& line) {
  Points baseline = to_points({line.baseline.front(), line.baseline.back()});
  const cv::Point2d chord = baseline[1] - baseline[0], normal = cv::Point2d(-chord.y, chord.x) / cv::norm(chord);
  for (cv::Point2d& point : baseline) point += normal * (0.75 * line.below - 0.25 * line.above);
  return to_path(baseline);
}

/// Sets the line's `image` or, with `needs_whole_page`, its `geometry`. `page_image` may be an error.
void crop_or_measure_line(LayoutLine& line, const Value& page_image, double spacing, bool needs_whole_page) {
  const Affine to_scan = page_image.is_error() ? Affine() : Image(page_image).to_page(), from_scan = to_scan.inverse();
  const Value error = catching([&] {
    const Line geometry =
        measure_line(transform_points(line.baseline, from_scan), transform_points(line.polygon, from_scan),
                     spacing * from_scan.m[4], line.rotation);
    const Line scan_geometry = transform_line(geometry, to_scan);
    if (needs_whole_page) line.geometry = scan_geometry;
    if (needs_whole_page || page_image.is_error()) return;
    if (line.baseline.size() < 2) line.estimated_baseline = estimate_baseline(scan_geometry);
    Image crop = crop_line(view(Image(page_image)), geometry);
    crop.set_to_page(to_scan.after(crop.to_page()));
    line.image = crop;
  });
  if (!needs_whole_page && (error || page_image.is_error())) line.image = page_image.is_error() ? page_image : error;
}

}  // namespace

Document make_image_document(const DecodedImage& decoded) {
  const PageImages images(decoded);
  return make_document(images, {}, {make_undivided_line(images)});
}

Document load_image_document(const fs::path& file, int page_number, const Value& label) {
  std::optional<PageImages> loaded;
  const Value error = catching([&] { loaded.emplace(read_image_file(file, page_number, false)); });
  if (!label) Value(error).checked();
  const PageImages images = loaded.value_or(PageImages(error));
  InputLine line = make_undivided_line(images);
  if (label) line.set(&InputLine::text, label.as<std::string>());
  return make_document(images, file, {std::move(line)});
}

DecodedImage read_layout_image(const Layout& layout, const fs::path& file, bool keeps_colour) {
  if (file.empty()) throw Error("its image \"" + layout.image_name + "\" is missing");
  const int page_count = count_pages(file);
  if (page_count > 1 && (layout.page_number < 1 || layout.page_number > page_count)) {
    throw Error(std::format("{} has {} pages, and the layout selects none by ALTO's PHYSICAL_IMG_NR", file.string(),
                            page_count));
  }
  return read_image_file(file, page_count > 1 ? layout.page_number : 1, keeps_colour);
}

std::optional<Document> load_layout_document(const fs::path& xml, const fs::path& image, const OpenRequest& options) {
  std::optional<Layout> parsed = read_layout(xml);
  if (!parsed) return std::nullopt;
  Layout& layout = *parsed;
  fs::path file = image.empty() ? find_image_by_name(xml, layout.image_name) : image;
  std::optional<PageImages> loaded;
  bool has_stored_orientation = false;
  const Value error = catching([&] {
    DecodedImage decoded = read_layout_image(layout, file, false);
    // `Document::file` refers to a file's first page.
    if (count_pages(file) > 1) file.clear();
    if (options.needs_labels || !options.needs_whole_pages) has_stored_orientation = fit_layout(layout, decoded);
    loaded.emplace(decoded);
  });
  if (!options.needs_labels || layout.lines.empty()) Value(error).checked();
  const PageImages images = loaded.value_or(PageImages(error));
  if (options.needs_whole_pages && !options.needs_labels)
    return make_document(images, file, {make_undivided_line(images)});

  const double spacing = estimate_line_spacing(layout.lines);
  parallel_for(layout.lines.size(), [&](size_t i) {
    crop_or_measure_line(layout.lines[i], images.image, spacing, options.needs_whole_pages);
  });
  std::vector<InputLine> lines(std::move_iterator(layout.lines.begin()), std::move_iterator(layout.lines.end()));
  if (options.needs_whole_pages) {
    std::string text;
    for (const InputLine& line : lines) text += line.text + "\n";
    return make_document(
        images, file,
        {make_undivided_line(images).set(&InputLine::text, text).set(&InputLine::lines, std::move(lines))});
  }
  Document document = make_document(images, file, std::move(lines));
  document.regions = std::move(layout.regions);
  document.markup = layout.markup;
  document.has_stored_orientation = has_stored_orientation;
  return document;
}

}  // namespace midad
