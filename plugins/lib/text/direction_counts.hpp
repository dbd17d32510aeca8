// The direction of a text that may mix scripts.
#pragma once

#include "lib/text/bidi.hpp"

namespace midad {

struct DirectionCounts {
  double ltr_letters = 0, rtl_letters = 0, arabic_digits = 0;

  void add(std::u32string_view text) {
    for (const char32_t point : text) {
      arabic_digits += is_eastern_digit(point);
      if (is_letter(point)) ++(is_right_to_left(point) ? rtl_letters : ltr_letters);
    }
  }
  /// An estimate of the fraction of words that run from the right: an Arabic word has about two thirds of the letters
  /// of a Latin one. 0.5 if there are no letters.
  double get_rtl_fraction() const {
    return rtl_letters + ltr_letters > 0 ? 1.5 * rtl_letters / (1.5 * rtl_letters + ltr_letters) : 0.5;
  }
  bool is_mostly_rtl() const { return get_rtl_fraction() == 0.5 ? arabic_digits > 0 : get_rtl_fraction() > 0.5; }

 private:
  static bool is_eastern_digit(char32_t point) {
    return (point >= U'\u0660' && point <= U'\u0669') || (point >= U'\u06F0' && point <= U'\u06F9');
  }
};

}  // namespace midad
