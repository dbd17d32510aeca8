// An n-gram trie that is queried in its stored form, so that loading it takes constant time.
#pragma once

#include <array>

#include "decode/ngrams.hpp"

namespace midad {

/// Four bytes for each n-gram, and an offset for each block of 16.
class PackedNGrams {
 public:
  static constexpr size_t max_order = 16, max_character_count = 254;

  /// The trie nodes of the history's suffixes, by length. The first is the root.
  struct Context {
    std::array<uint32_t, max_order> nodes{};
    size_t size = 1;
  };

  /// Throws if `model` has more than `max_character_count` characters.
  explicit PackedNGrams(const NGrams& model);
  /// Checks only the sizes. Queries check their indices, so corrupt contents cannot cause an invalid access.
  explicit PackedNGrams(Value stored);

  const Value& get_stored() const { return stored_; }
  /// Returns the log-probability of `character`, and appends it to `context`. Uses n-grams of at most `order`
  /// characters.
  float advance(Context& context, char32_t character, size_t order = max_order) const;

 private:
  /// Returns 0 if there is none.
  uint32_t find_child(uint32_t parent, uint8_t symbol) const;

  Value stored_;
  std::span<const int32_t> characters_, block_offsets_;
  std::span<const uint8_t> symbols_, child_counts_, probabilities_, backoffs_;
};

}  // namespace midad
