// Converts text to a network's labels, ignoring case and character variants.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

namespace midad {

/// Characters that differ only in case, or in the script of a digit, yeh or kaf, have one canonical label: the lowest.
class LabelEncoder {
 public:
  LabelEncoder(std::u32string characters, bool is_rtl);

  int get_canonical_label(int label) const { return canonical_labels_[static_cast<size_t>(label)]; }
  /// Returns 0 for a space. A character outside the alphabet has the label of its unaccented form, or else 0.
  int find_label(char32_t character) const;
  /// Whether the alphabet lacks `character`. False for Arabic vowel signs and tatweel.
  bool is_missing(char32_t character) const;
  /// Returns the non-zero labels of `text` in search order.
  std::u32string encode(std::u32string_view text) const;

  const std::u32string& get_characters() const { return characters_; }

 private:
  std::u32string characters_;
  bool is_rtl_;
  std::unordered_map<char32_t, int> labels_;
  std::vector<int> canonical_labels_;
};

}  // namespace midad
