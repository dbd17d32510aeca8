// A set of words, ignoring case and combining marks.
#pragma once

#include <midad/unicode.hpp>

namespace midad {

/// The FNV-1a hash of a word, computed one letter at a time.
class WordHash {
 public:
  /// Returns false, and leaves the hash unchanged, if `character` is not a word character.
  bool append(char32_t character) {
    if (is_mark(character) || character == non_joiner) return true;
    if (!is_letter(character)) return false;
    value_ = (value_ ^ static_cast<uint32_t>(u_tolower(static_cast<UChar32>(character)))) * 16'777'619U;
    return true;
  }
  bool empty() const { return value_ == offset_basis; }
  int32_t get_value() const { return static_cast<int32_t>(value_); }

 private:
  static constexpr uint32_t offset_basis = 2'166'136'261U;
  uint32_t value_ = offset_basis;
};

/// Calls `visit` with the hash of each run of letters.
template <class Visitor>
void for_each_word(std::u32string_view text, const Visitor& visit) {
  WordHash word;
  for (const char32_t character : text) {
    if (!word.append(character) && !word.empty()) visit(std::exchange(word, {}));
  }
  if (!word.empty()) visit(word);
}

/// Sorted hashes, which are searched in their stored form.
class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(Value stored) : stored_(std::move(stored)) {
    if (stored_) hashes_ = stored_.elements<int32_t>();
  }

  const Value& get_stored() const { return stored_; }
  size_t size() const { return hashes_.size(); }
  bool contains(WordHash word) const { return std::ranges::binary_search(hashes_, word.get_value()); }

  void add_words(std::span<const std::u32string> lines) {
    std::vector<int32_t> hashes(hashes_.begin(), hashes_.end());
    for (const std::u32string& line : lines)
      for_each_word(line, [&](WordHash word) { hashes.push_back(word.get_value()); });
    std::ranges::sort(hashes);
    hashes.erase(std::ranges::unique(hashes).begin(), hashes.end());
    *this = Vocabulary(hashes);
  }

 private:
  Value stored_;
  std::span<const int32_t> hashes_;
};

}  // namespace midad
