// Moment features, which are invariant to translation and scale.
#include <complex>
#include <midad/plugin.hpp>

#include "lib/classification/simd.hpp"
#include "lib/geometry/ink.hpp"

namespace midad {
namespace {

/// R(n, m) / r^m is a Jacobi polynomial of r^2, with the stable recurrence P = (a r^2 + b) P' + c P''. The defining sum
/// over factorials suffers catastrophic cancellation well below order 40.
struct ZernikeTerm {
  float a, b, c;
  size_t feature_index;
  float gain;
  bool is_real;
};

/// `x` and `y` are padded to a multiple of `float_lanes`, with a `weight` of 0. `sums` has two vectors for each term.
MIDAD_VECTORIZED void sum_zernike(int order, const ZernikeTerm* terms, const float* x, const float* y,
                                  const float* weight, size_t count, float* sums) {
  for (size_t first = 0; first < count; first += float_lanes) {
    const Floats px = load(x + first), py = load(y + first), squared_radius = px * px + py * py;
    Floats real = load(weight + first), imaginary{};
    const ZernikeTerm* term = terms;
    float* sum = sums;
    for (int m = 0; m <= order; ++m) {
      Floats radial = Floats{} + 1, previous_radial{};
      for (int n = m; n <= order; n += 2, ++term, sum += 2 * float_lanes) {
        const Floats next = (term->a * squared_radius + term->b) * radial + term->c * previous_radial;
        previous_radial = radial;
        radial = next;
        store(sum, load(sum) + radial * real);
        store(sum + float_lanes, load(sum + float_lanes) + radial * imaginary);
      }
      const Floats next_real = real * px - imaginary * py;
      imaginary = real * py + imaginary * px;
      real = next_real;
    }
  }
}

class Zernike {
 public:
  static constexpr auto name = "zernike";
  static constexpr auto summary =
      "Zernike moments, by ascending order n and then repetition m, on a disc around the centroid.";

  void declare(Params& p) {
    p.add("order", order_, "Highest order.").range(0, 60);
    p.add("radius", radius_,
          "The disc's radius in radii of gyration; pixels outside are ignored. 0 uses the distance of the farthest "
          "pixel.")
        .range(0, 10);
    p.add("output", output_,
          "`magnitude` is rotation invariant. `complex`, for deskewed images, gives the imaginary part (if m > 0) and "
          "the real part, without the factor (n + 1) / pi that amplifies the noisy high orders.",
          {"magnitude", "complex"});
  }

  void prepare() {
    for (int m = 0; m <= order_; ++m) {
      for (int n = m; n <= order_; n += 2) {
        const int feature_index = output_ == Output::complex ? n * (n + 1) / 2 + m : (n + 1) * (n + 1) / 4 + m / 2;
        ZernikeTerm term{
            0, 1, 0, static_cast<size_t>(feature_index), static_cast<float>((n + 1) / std::numbers::pi), m == 0};
        if (n == m + 2) {
          term.a = static_cast<float>(m + 2);
          term.b = static_cast<float>(-m - 1);
        } else if (n > m) {  // Kintner, 1976
          const double divisor = (n + m) * (n - m) * (n - 2) / 2.0;
          term.a = static_cast<float>(2 * n * (n - 1) * (n - 2) / divisor);
          term.b = static_cast<float>(-(n - 1) * (m * m + n * (n - 2)) / divisor);
          term.c = static_cast<float>(-n * (n + m - 2) * (n - m - 2) / (2 * divisor));
        }
        terms_.push_back(term);
      }
    }
  }

  std::optional<Features> operator()(const Binary& image) const {
    const Runs runs = extract_runs(image);
    if (runs.empty()) return std::nullopt;
    const Moments moments(runs);
    const size_t padded_count = round_up_to_lanes(static_cast<size_t>(moments.area));
    std::vector<float> buffer(3 * padded_count + 2 * float_lanes * terms_.size());
    float *const x = buffer.data(), *const y = x + padded_count, *const weight = y + padded_count,
                 *const sums = weight + padded_count;
    const double scale = 1 / compute_radius(runs, moments);
    size_t count = 0;
    for (const Run& run : runs) {
      const double dy = (run.y - moments.y) * scale;
      for (int column = run.begin; column < run.end; ++column) {
        const double dx = (column - moments.x) * scale;
        if (dx * dx + dy * dy > 1 + 1e-9) continue;
        x[count] = static_cast<float>(dx);
        y[count] = static_cast<float>(dy);
        weight[count++] = 1;
      }
    }
    sum_zernike(order_, terms_.data(), x, y, weight, count, sums);

    Features features(output_ == Output::complex ? terms_.back().feature_index + 1 : terms_.size());
    const auto sum_lanes = [&](size_t vector) {
      return std::reduce(sums + vector * float_lanes, sums + (vector + 1) * float_lanes);
    };
    for (size_t i = 0; i < terms_.size() && count > 0; ++i) {
      const float real = sum_lanes(2 * i), imaginary = sum_lanes(2 * i + 1);
      const ZernikeTerm& term = terms_[i];
      const auto pixel_count = static_cast<float>(count);
      if (output_ == Output::magnitude) {
        features[term.feature_index] = term.gain * std::sqrt(real * real + imaginary * imaginary) / pixel_count;
      } else {
        features[term.feature_index] = real / pixel_count;
        if (!term.is_real) features[term.feature_index - 1] = -imaginary / pixel_count;
      }
    }
    return features;
  }

 private:
  enum class Output { magnitude, complex };

  double compute_radius(const Runs& runs, const Moments& moments) const {
    double squared_radius = radius_ * radius_ * (moments.xx + moments.yy);
    for (size_t i = 0; radius_ == 0 && i < runs.size(); ++i) {
      const double dx = std::max(moments.x - runs[i].begin, runs[i].end - 1 - moments.x);
      squared_radius = std::max(squared_radius, dx * dx + std::pow(runs[i].y - moments.y, 2));
    }
    return squared_radius > 0 ? std::sqrt(squared_radius) : 1;
  }

  int order_ = 12;
  double radius_ = 2;
  Output output_ = Output::magnitude;
  std::vector<ZernikeTerm> terms_;
};

struct HuMoments {
  static constexpr auto name = "hu_moments";
  static constexpr auto summary = "Hu's seven invariants.";
  bool takes_roots = true;

  void declare(Params& p) {
    p.add("roots", takes_roots, "Takes the root of each invariant's degree, so that all have the same scale.");
  }

  std::optional<Features> operator()(const Binary& image) const {
    const Runs runs = extract_runs(image);
    if (runs.empty()) return std::nullopt;
    // In complex moments, sums of z^p conj(z)^q, the invariants are short products (Flusser, 2000).
    const Moments moments(runs);
    std::complex<double> c21, c30;
    for (const Pixel pixel : expand_runs(runs)) {
      const std::complex<double> z(pixel.x - moments.x, pixel.y - moments.y);
      c21 += z * std::norm(z);
      c30 += z * z * z;
    }
    const std::complex<double> c20 = std::complex(moments.xx - moments.yy, 2 * moments.xy) / moments.area;
    c21 /= std::pow(moments.area, 2.5);
    c30 /= std::pow(moments.area, 2.5);
    const std::complex<double> c12 = std::conj(c21), quartic_invariant = c30 * c12 * c12 * c12;
    const std::array<double, 7> invariants{(moments.xx + moments.yy) / moments.area,
                                           std::norm(c20),
                                           std::norm(c30),
                                           std::norm(c21),
                                           quartic_invariant.real(),
                                           (c20 * c12 * c12).real(),
                                           quartic_invariant.imag()};
    constexpr std::array<double, 7> degrees{1, 2, 2, 2, 4, 3, 4};
    Features features(invariants.size());
    for (size_t i = 0; i < invariants.size(); ++i) {
      features[i] = static_cast<float>(
          takes_roots ? std::copysign(std::pow(std::abs(invariants[i]), 1 / degrees[i]), invariants[i])
                      : invariants[i]);
    }
    return features;
  }
};

}  // namespace

MIDAD_PLUGIN(Zernike, HuMoments)

}  // namespace midad
