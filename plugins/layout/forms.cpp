// Form stages: registration with the blank form, field cropping, and aggregation of the fields' readings.
#include <format>
#include <midad/extensions.hpp>
#include <midad/opencv.hpp>
#include <midad/plugin.hpp>
#include <opencv2/imgproc.hpp>
#include <set>

#include "layout/registration.hpp"
#include "lib/geometry/levels.hpp"
#include "lib/image_io/image_file.hpp"

namespace midad {
namespace {

cv::Mat1b compute_ink_mask(const Image& image, double contrast_fraction) {
  const IntensityRange levels{Histogram(image)};
  return view(image) < levels.paper - contrast_fraction * std::abs(levels.paper - levels.ink);
}

class AlignForm {
 public:
  static constexpr auto name = "align_form";
  static constexpr auto summary =
      "Registers a scan with its blank form, and erases the preprinted content. Any other page is an error.";

  void declare(Params& p) {
    p.add("blank", blank_, "An image of the empty form. The result has its size.");
    p.add("erase", should_erase_, "Erase the form's rules and labels, preserving the strokes that cross them.");
  }
  void prepare() {
    if (!blank_) throw Error("\"blank\" must name an image of the empty form");
    const auto blank = from_mat<Image>(decode_image(blank_.content()).pixels);
    registration_.emplace(blank);
    tolerance_ = std::max(2, std::max(blank.width(), blank.height()) / 700);
    cv::dilate(compute_ink_mask(blank, 0.2), preprint_mask_,
               cv::Mat::ones(2 * tolerance_ + 1, 2 * tolerance_ + 1, CV_8U));
  }

  Image operator()(const Image& scan) const {
    const std::optional<Affine> blank_to_scan = registration_ ? registration_->estimate_transform(scan) : std::nullopt;
    if (!blank_to_scan) throw Error("the page is not the form " + blank_.name);
    const double paper = Histogram(scan).get_quantile(0.5),
                 reduction = std::hypot(blank_to_scan->m[0], blank_to_scan->m[3]);
    cv::Mat source = view(scan);
    if (reduction > 1.5) cv::GaussianBlur(view(scan), source = cv::Mat(), {}, 0.4 * reduction);
    cv::Mat aligned = warp_affine(source, *blank_to_scan, preprint_mask_.size(), paper);
    auto result = from_mat<Image>(aligned, scan.to_page().after(*blank_to_scan));
    if (should_erase_) {
      cv::Mat1b crossings;
      const int gap = 4 * tolerance_ + 3;
      cv::morphologyEx(compute_ink_mask(result, 0.3) & ~preprint_mask_, crossings, cv::MORPH_CLOSE,
                       cv::Mat::ones(gap, gap, CV_8U));
      aligned.setTo(paper, preprint_mask_ & ~crossings);
    }
    return result;
  }

 private:
  File blank_;
  bool should_erase_ = true;
  std::optional<Registration> registration_;
  cv::Mat1b preprint_mask_;
  int tolerance_ = 0;  ///< The tolerated misalignment, in pixels.
};

struct Field {
  static constexpr auto name = "field";
  static constexpr auto summary = "Crops a box from an aligned form.";
  std::vector<int> box;

  void declare(Params& p) { p.add("box", box, "Left, top, right and bottom, in the pixels of the blank form."); }
  void prepare() const {
    if (box.size() != 4 || std::ranges::min(box) < 0 || box[0] >= box[2] || box[1] >= box[3])
      throw Error("\"box\" must be [left, top, right, bottom]");
  }

  Image operator()(const Image& form) const {
    if (box[2] > form.width() || box[3] > form.height())
      throw Error(
          std::format("\"box\" extends beyond the form, which is {} by {} pixels", form.width(), form.height()));
    return from_mat<Image>(view(form)(cv::Range(box[1], box[3]), cv::Range(box[0], box[2])),
                           form.to_page().after({{1, 0, 1.0 * box[0], 0, 1, 1.0 * box[1]}}));
  }
};

struct Fields {
  static constexpr auto name = "fields";
  static constexpr auto summary = "Combines the readings of a form's fields. The form is rejected if any field is.";
  using Extensions = ExtensionList<InspectorExtension>;
  std::vector<std::string> names;

  void declare(Params& p) { p.add("names", names, "One for each input: its key in `jsonl`, and its column in `csv`."); }
  void prepare() const {
    if (names.empty() || std::set(names.begin(), names.end()).size() != names.size())
      throw Error("\"names\" must be a non-empty list of unique names");
  }

  Reading operator()(const Many<Reading>& readings) const {
    if (readings.size() != names.size())
      throw Error(std::format("\"names\" has {} entries but the stage has {} inputs", names.size(), readings.size()));
    Reading form("", 1);
    Record fields;
    for (size_t i = 0; i < names.size(); ++i) {
      fields.set(names[i], readings[i]);
      form.text += (i > 0 ? "\n" : "") + readings[i].text;
      form.rejected |= readings[i].rejected;
      if (!readings[i].text.empty()) form.confidence *= readings[i].confidence;
    }
    form.fields = fields;
    return form;
  }

  std::vector<std::string> get_field_names() const { return names; }
};

}  // namespace

MIDAD_PLUGIN(AlignForm, Field, Fields)

}  // namespace midad
