#include <midad/plugin.hpp>

struct RowInk {
  static constexpr auto name = "acme.row_ink";
  static constexpr auto summary = "Fraction of the ink in each horizontal band.";
  int bands = 16;

  void declare(midad::Params& params) { params.add("bands", bands, "Number of bands.").range(1, 256); }

  midad::Features operator()(const midad::Binary& word) const {
    midad::Features ink_fractions(bands);
    const float total = std::accumulate(word.begin(), word.end(), 0.0F);
    for (int y = 0; y < word.height() && total > 0; ++y) {
      ink_fractions[y * bands / word.height()] += std::accumulate(word.row(y), word.row(y + 1), 0.0F) / total;
    }
    return ink_fractions;
  }
};
MIDAD_PLUGIN(RowInk)
