#include "decode/label_encoder.hpp"

#include "decode/variants.hpp"
#include "lib/text/bidi.hpp"

namespace midad {
namespace {

/// Maps all cases of a letter, both forms of yeh or kaf, and a digit in any script to one code point.
char32_t fold_character(char32_t character) {
  character = to_orthography(to_ascii_digit(character), Orthography::arabic);
  return static_cast<char32_t>(u_foldCase(static_cast<UChar32>(character), U_FOLD_CASE_DEFAULT));
}

}  // namespace

LabelEncoder::LabelEncoder(std::u32string characters, bool is_rtl)
    : characters_(std::move(characters)), is_rtl_(is_rtl), canonical_labels_(characters_.size()) {
  labels_[U' '] = 0;
  for (size_t label = 1; label < characters_.size(); ++label)
    canonical_labels_[label] =
        labels_.emplace(fold_character(characters_[label]), static_cast<int>(label)).first->second;
}

int LabelEncoder::find_label(char32_t character) const {
  auto found = labels_.find(fold_character(character));
  if (found != labels_.end()) return found->second;
  const std::u32string decomposed = normalize(fold_conventions({&character, 1}), Form::nfd);
  if (!decomposed.empty()) found = labels_.find(fold_character(decomposed[0]));
  return found == labels_.end() ? 0 : found->second;
}

bool LabelEncoder::is_missing(char32_t character) const {
  if (labels_.contains(fold_character(character))) return false;
  return std::ranges::any_of(fold_conventions({&character, 1}),
                             [&](char32_t folded) { return !labels_.contains(fold_character(folded)); });
}

std::u32string LabelEncoder::encode(std::u32string_view text) const {
  std::u32string labels;
  for (const char32_t character : to_visual(text, is_rtl_)) {
    if (const int label = find_label(character); label != 0) labels += static_cast<char32_t>(label);
  }
  if (is_rtl_) std::ranges::reverse(labels);
  return labels;
}

}  // namespace midad
