#include "lib/nn/model/replay_lines.hpp"

namespace midad::neural {

ReplayLines::ReplayLines(const Value& stored, int height)
    : stored_(stored), height_(height), labels_(stored["labels"].as<std::vector<std::string>>()), column_offsets_{0} {
  const Grid<uint8_t> pixels(stored["pixels"]);
  for (const int width : stored["widths"].elements<int32_t>()) {
    if (width <= 0 || width > pixels.height() - column_offsets_.back()) break;
    column_offsets_.push_back(column_offsets_.back() + width);
  }
  if (column_offsets_.size() != labels_.size() + 1 || pixels.width() != (height + 1) / 2)
    throw Error("the sizes of the stored replay lines are inconsistent");
}

Image ReplayLines::make_image(size_t index, Random random) const {
  const Grid<uint8_t> pixels(stored_["pixels"]);
  const int offset = column_offsets_[index], source_width = column_offsets_[index + 1] - offset;
  const double scale = random.uniform(0.9, 1.2), contrast = random.uniform(0.75, 1);
  const int shift = static_cast<int>(random.below(5)) - 2;
  Image image(std::max(1, static_cast<int>(source_width * scale)), height_, 255);
  for (int x = 0; x < image.width(); ++x) {
    const double source_x = std::min(x / scale, source_width - 1.0);
    const uint8_t* left = pixels.row(offset + static_cast<int>(source_x));
    const uint8_t* right = pixels.row(offset + static_cast<int>(std::ceil(source_x)));
    for (int y = std::max(0, -shift); y < height_ - std::max(0, shift); ++y) {
      const auto get_level = [y](const uint8_t* column) { return 17.0 * (column[y / 2] >> (y % 2 * 4) & 15); };
      const double level = std::lerp(get_level(left), get_level(right), source_x - std::floor(source_x));
      image.at(x, y + shift) = static_cast<uint8_t>(std::lround(255 - contrast * (255 - level)));
    }
  }
  return image;
}

}  // namespace midad::neural
