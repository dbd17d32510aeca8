// The deletion rules of the thinning algorithms, for 512 pixels at once. docs/words.md states them.
#pragma once

#include "lib/thinning/bitmap.hpp"

namespace midad::thinning {

/// A bit-sliced counter that saturates at three.
struct BitCounter {
  Words at_least_one{}, at_least_two{}, at_least_three{};  ///< Set where the count is at least 1, 2 and 3.

  template <class... Terms>
  explicit BitCounter(const Terms&... terms) {
    ((at_least_three |= at_least_two & terms, at_least_two |= at_least_one & terms, at_least_one |= terms), ...);
  }
  Words is_one() const { return at_least_one & ~at_least_two; }
};

struct Neighbours {
  Words n, ne, e, se, s, sw, w, nw;

  /// The neighbours of the pixel at (X, Y) from each bit.
  template <int X = 0, int Y = 0>
  static Neighbours load(const BlockView& view) {
    return {view.load_shifted<X, Y - 1>(),     view.load_shifted<X + 1, Y - 1>(), view.load_shifted<X + 1, Y>(),
            view.load_shifted<X + 1, Y + 1>(), view.load_shifted<X, Y + 1>(),     view.load_shifted<X - 1, Y + 1>(),
            view.load_shifted<X - 1, Y>(),     view.load_shifted<X - 1, Y - 1>()};
  }
  Neighbours rotate_180() const { return {s, sw, w, nw, n, ne, e, se}; }

  BitCounter count_foreground() const { return BitCounter(n, ne, e, se, s, sw, w, nw); }
  BitCounter count_background() const { return BitCounter(~n, ~ne, ~e, ~se, ~s, ~sw, ~w, ~nw); }
  /// Counts the 0-to-1 transitions around the neighbourhood.
  BitCounter count_crossings() const {
    return BitCounter(~n & ne, ~ne & e, ~e & se, ~se & s, ~s & sw, ~sw & w, ~w & nw, ~nw & n);
  }
  /// Two to six foreground neighbours in one contiguous run.
  Words is_simple_border() const {
    return count_foreground().at_least_two & count_background().at_least_two & count_crossings().is_one();
  }
};

/// An algorithm's second pass is its first, rotated by 180 degrees.
template <bool IsSecondPass>
Neighbours load_pass_neighbours(const BlockView& view) {
  return IsSecondPass ? Neighbours::load(view).rotate_180() : Neighbours::load(view);
}

struct Rutovitz {
  static constexpr bool has_two_passes = false;
  template <bool>
  static Words get_deletion_mask(const BlockView& view) {
    const Neighbours p = Neighbours::load(view);
    const Words has_one_north_crossing = Neighbours::load<0, -1>(view).count_crossings().is_one(),
                has_one_east_crossing = Neighbours::load<1, 0>(view).count_crossings().is_one();
    return p.count_foreground().at_least_two & p.count_crossings().is_one() &
           ~(p.n & p.e & p.w & has_one_north_crossing) & ~(p.n & p.e & p.s & has_one_east_crossing);
  }
};

struct Deutsch {
  static constexpr bool has_two_passes = true;
  template <bool IsSecondPass>
  static Words get_deletion_mask(const BlockView& view) {
    const Neighbours p = load_pass_neighbours<IsSecondPass>(view);
    const BitCounter crossings = p.count_crossings();
    const Words is_corner = (p.e & p.s & (p.ne | p.sw) & ~(p.n | p.nw | p.w | p.se)) |
                            (p.e & p.n & (p.nw | p.se) & ~(p.ne | p.w | p.sw | p.s));
    return ~crossings.at_least_three & ~p.count_foreground().is_one() & ~(p.e & p.n & (p.w | p.s)) &
           (~crossings.at_least_two | is_corner);
  }
};

struct ZhangSuen {
  static constexpr bool has_two_passes = true;
  template <bool IsSecondPass>
  static Words get_deletion_mask(const BlockView& view) {
    const Neighbours p = load_pass_neighbours<IsSecondPass>(view);
    return p.is_simple_border() & ~(p.e & p.s & (p.n | p.w));
  }
};

struct ZhangWang {
  static constexpr bool has_two_passes = false;
  template <bool>
  static Words get_deletion_mask(const BlockView& view) {
    const Neighbours p = Neighbours::load(view);
    return p.is_simple_border() & (~(p.n & p.e & p.w) | view.load_shifted<0, -2>()) &
           (~(p.n & p.e & p.s) | view.load_shifted<2, 0>());
  }
};

struct GuoHall {
  static constexpr bool has_two_passes = true;
  template <bool IsSecondPass>
  static Words get_deletion_mask(const BlockView& view) {
    const Neighbours p = load_pass_neighbours<IsSecondPass>(view);
    const BitCounter connectivity(~p.n & (p.ne | p.e), ~p.e & (p.se | p.s), ~p.s & (p.sw | p.w), ~p.w & (p.nw | p.n));
    const Words a = p.nw | p.n, b = p.ne | p.e, c = p.se | p.s, d = p.sw | p.w;
    const Words f = p.n | p.ne, g = p.e | p.se, h = p.s | p.sw, i = p.w | p.nw;
    const Words has_two_or_three_pairs =
        BitCounter(a, b, c, d).at_least_two & BitCounter(f, g, h, i).at_least_two & ~(a & b & c & d & f & g & h & i);
    return connectivity.is_one() & has_two_or_three_pairs & ~((p.s | p.sw | ~p.nw) & p.w);
  }
};

}  // namespace midad::thinning
