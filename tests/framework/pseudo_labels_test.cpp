#include "training/pseudo_labels.hpp"

#include <doctest/doctest.h>

using namespace midad;

TEST_SUITE_BEGIN("training");

TEST_CASE("a pseudo-label keeps the words that two readings share") {
  CHECK(vote_on_words({"the red fox", "the red fox", "the red fox"}) == "the red fox");
  CHECK(vote_on_words({"tho rod fox", "the red fox", "the red fax"}) == "the red fox");
  CHECK(vote_on_words({"the red fox", "the red fox", ""}) == "the red fox");
}

TEST_CASE("a run of unconfirmed or unknown words becomes one wildcard") {
  CHECK(vote_on_words({"quick a b foxes", "quick c d foxes", "quick e f foxes"}) == "quick \uFFFC foxes");
  CHECK(vote_on_words({"a\uFFFD foxes", "a\uFFFD foxes", "a\uFFFD foxes"}) == "\uFFFC foxes");
}

TEST_CASE("a line that is almost wholly unconfirmed gets no pseudo-label") {
  CHECK(vote_on_words({"a quickest fox", "a quackest fix", "a quirkest fax"}).empty());
  CHECK(vote_on_words({"", "", ""}).empty());
}

TEST_SUITE_END();
