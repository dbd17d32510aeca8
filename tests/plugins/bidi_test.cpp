#include "lib/text/bidi.hpp"

#include <doctest/doctest.h>

#include <midad/random.hpp>

using namespace midad;

TEST_CASE("to_visual reverses right-to-left letters and keeps the order of digits") {
  CHECK(to_visual(U"\u0627\u0628 12", true) == U"12 \u0628\u0627");
  CHECK(to_visual(U"\u0627 (\u0628)", true) == U"(\u0628) \u0627");
  CHECK(to_visual(U"\u0628\u064E\u0627", true) == U"\u0627\u0628\u064E");
  CHECK(to_visual(U"Paris, 1914.", true) == U"Paris, 1914.");
}

TEST_CASE("mixed text survives the round trip") {
  for (const std::string text : {"ولد سنة 1914 في تونس",
                                 "بتاريخ 2024-01-15 صباحا",
                                 "في 15/01/2024 كتب",
                                 "سنة ١٩١٤ م",
                                 "الثمن 12.50 دينار",
                                 "نسبة 25% فقط",
                                 "كلمة Midad هنا",
                                 "قال (نعم) ثم [لا]",
                                 "كتاب (New York) جديد",
                                 "انظر (ص 12) و«هذا»",
                                 "مُحَمَّدٌ رَسُولُ",
                                 "12 شارع 7",
                                 "الصفحات 10 - 20",
                                 "نظام Windows 10 الجديد",
                                 "(1) أولا",
                                 "آخر كلمة OCR",
                                 "OCR أول كلمة",
                                 "۱۲۳ می\u200Cروم",
                                 "هاتف: 71 234 567.",
                                 "سنة 1914 (Paris) هنا",
                                 "جاء (3) رجال؟"}) {
    CHECK(utf8(to_logical(to_visual(code_points(text), true), true)) == text);
  }
  CHECK(to_logical(to_visual(U"the word كتاب means (book), 12", false), false) == U"the word كتاب means (book), 12");
}

TEST_CASE("to_logical keeps a combining mark after its base") {
  CHECK(to_logical(U"\u0628\u0627\u0654", true) == U"\u0627\u0654\u0628");
}

TEST_CASE("random Arabic sentences with numbers, brackets and Latin words survive the round trip") {
  const std::vector<std::string> arabic_words{"كتاب", "في", "بَيت", "سنة،", "قال:"};
  const std::vector<std::string> other_tokens{"1914",  "١٢",   "3.5",     "2024-01-15", "1/2", "OCR", "New York",
                                              "(نعم)", "[12]", "(Paris)", "«لا»",       "-",   "25%", "7 8"};
  Random random(1);
  for (int trial = 0; trial < 1000; ++trial) {
    std::string text = arabic_words[random.below(arabic_words.size())];
    for (size_t remaining_count = random.below(5); remaining_count > 0; --remaining_count)
      text +=
          " " + other_tokens[random.below(other_tokens.size())] + " " + arabic_words[random.below(arabic_words.size())];
    if (random.chance(0.5)) text += " " + other_tokens[random.below(other_tokens.size())];
    REQUIRE(utf8(to_logical(to_visual(code_points(text), true), true)) == text);
  }
}
