#include <doctest/doctest.h>

#include <midad/unicode.hpp>

#include "storage/json_text.hpp"
#include "storage/safetensors.hpp"
#include "training/sample_cache.hpp"

using namespace midad;

namespace {

Value make_sample_record() {
  return Record()
      .set("version", 1)
      .set("state", Record()
                        .set("weights", std::vector<float>{1.5F, -2})
                        .set("labels", std::vector<int>{7})
                        .set("names", std::vector<std::string>{"أ", "\"b\""}));
}

}  // namespace

TEST_CASE("a record round-trips through safetensors") {
  const Value loaded = from_safetensors(to_safetensors(make_sample_record()));
  CHECK(format_json(loaded) == format_json(make_sample_record()));
  CHECK(loaded["state"]["weights"].as<std::vector<float>>() == std::vector<float>{1.5F, -2});
  CHECK(loaded["state"]["labels"].as<std::vector<int>>() == std::vector<int>{7});
}

TEST_CASE("a model file that is truncated at any length is refused") {
  const std::string bytes = to_safetensors(make_sample_record());
  for (size_t size = 0; size < bytes.size(); ++size) CHECK_THROWS_AS(from_safetensors(bytes.substr(0, size)), Error);
}

TEST_CASE("a tensor whose shape exceeds its data is refused") {
  std::string bytes = to_safetensors(make_sample_record());
  bytes.replace(bytes.find("[2]"), 3, "[9]");
  CHECK_THROWS_WITH(from_safetensors(bytes), "a tensor's size does not match its shape");
}

TEST_CASE("JSON that is too deep, or repeats a key, is refused") {
  CHECK_THROWS_WITH(parse_json(std::string(100000, '[')), "JSON is nested more than 64 levels deep");
  CHECK_THROWS_WITH(parse_json(R"({"a": {"b": 1}, "b": 2, "a": 3})"), "the key \"a\" appears twice in one object");
}

TEST_CASE("samples beyond the cache's budget are loaded from the disk") {
  SampleCache cache(2000);
  std::vector<SampleCache::Handle> handles(20);
  for (size_t i = 0; i < handles.size(); ++i)
    cache.store_slots(handles[i], {Value(), std::vector<float>(100, static_cast<float>(i))});
  CHECK(handles.front().slots);
  CHECK_FALSE(handles.back().slots);
  for (size_t i = 0; i < handles.size(); ++i)
    CHECK(cache.load_slots(handles[i])[1].as<std::vector<float>>() == std::vector<float>(100, static_cast<float>(i)));
}

TEST_CASE("labels are cleaned") {
  CHECK(clean_label(" e\u0301\u00A0\t x\u200F\r\n") == U"\u00E9 x");
  CHECK(clean_label("\uFEFB \uFE91\uFE8E \uFB01") == U"\u0644\u0627 \u0628\u0627 fi");
  CHECK(clean_label("x\u00B2 \u06CC\u200C\u0631") == U"x\u00B2 \u06CC\u200C\u0631");
}
