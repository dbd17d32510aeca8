// Optional, on ICU: code points, and the conventions that labels follow.
#pragma once

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>

#include <midad/value.hpp>

namespace midad {

inline icu::UnicodeString to_icu(std::u32string_view points) {
  return icu::UnicodeString::fromUTF32(reinterpret_cast<const UChar32*>(points.data()),
                                       static_cast<int32_t>(points.size()));
}

inline std::u32string code_points(const icu::UnicodeString& text) {
  std::u32string points;
  for (int32_t i = 0; i < text.length(); i = text.moveIndex32(i, 1)) points += static_cast<char32_t>(text.char32At(i));
  return points;
}

inline std::u32string code_points(std::string_view text) { return code_points(icu::UnicodeString::fromUTF8(text)); }

inline std::string utf8(std::u32string_view points) {
  std::string text;
  return to_icu(points).toUTF8String(text);
}

/// A zero byte counts as invalid, since it indicates UTF-16.
inline bool is_utf8(std::string_view text) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<int32_t>(text.size()), &status);
  return status != U_INVALID_CHAR_FOUND && text.find('\0') == std::string_view::npos;
}

/// Replaces each space separator with U+0020, and removes bidi controls, zero-width spaces and byte order marks.
inline std::string as_it_looks(std::string_view text) {
  constexpr UChar32 zero_width_space = 0x200B, byte_order_mark = 0xFEFF;
  std::string normalized;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    UChar32 point = 0;
    U8_NEXT_OR_FFFD(text, end, text.size(), point);
    if (point == zero_width_space || point == byte_order_mark || u_hasBinaryProperty(point, UCHAR_BIDI_CONTROL))
      continue;
    normalized += u_charType(point) == U_SPACE_SEPARATOR ? " " : text.substr(start, end - start);
  }
  return normalized;
}

inline bool is_mark(char32_t point) { return u_charType(static_cast<UChar32>(point)) == U_NON_SPACING_MARK; }
inline bool is_letter(char32_t point) { return u_isalpha(static_cast<UChar32>(point)); }

enum class Form { nfc, nfd, nfkc };

inline std::u32string normalize(std::u32string_view text, Form form = Form::nfc) {
  UErrorCode status = U_ZERO_ERROR;
  const auto* normalizer = form == Form::nfc   ? icu::Normalizer2::getNFCInstance(status)
                           : form == Form::nfd ? icu::Normalizer2::getNFDInstance(status)
                                               : icu::Normalizer2::getNFKCInstance(status);
  if (U_FAILURE(status)) throw Error(u_errorName(status));
  return code_points(normalizer->normalize(to_icu(text), status));
}

inline std::u32string collapse_spaces(std::u32string_view text) {
  std::u32string collapsed;
  for (const char32_t point : text) {
    const bool is_space = u_isspace(static_cast<UChar32>(point));
    if (!is_space || !(collapsed.empty() || collapsed.back() == ' ')) collapsed += is_space ? U' ' : point;
  }
  if (collapsed.ends_with(' ')) collapsed.pop_back();
  return collapsed;
}

/// Splits the result of `collapse_spaces` at its spaces.
inline std::vector<std::u32string_view> words_of(std::u32string_view text) {
  std::vector<std::u32string_view> words;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find(U' ', start), text.size());
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

inline constexpr char32_t non_joiner = 0x200C, tatweel = 0x640;

/// Normalises a training label: NFC, presentation forms as their letters, single spaces, and no invisible format
/// characters apart from the zero-width non-joiner, which Persian orthography needs. Prepended concatenation marks,
/// such as U+0600 and U+06DD, have the format category but are visible, and stay.
inline std::u32string clean_label(std::string_view text) {
  std::u32string visible;
  for (const char32_t point : code_points(text)) {
    const auto code_point = static_cast<UChar32>(point);
    const bool is_invisible =
        u_charType(code_point) == U_FORMAT_CHAR && !u_hasBinaryProperty(code_point, UCHAR_PREPENDED_CONCATENATION_MARK);
    if (is_invisible && point != non_joiner) continue;
    const bool is_presentation_form = (point >= 0xFB00 && point <= 0xFDFF) || (point >= 0xFE70 && point <= 0xFEFC);
    if (is_presentation_form) {
      visible += normalize({&point, 1}, Form::nfkc);
    } else {
      visible += point;
    }
  }
  return collapse_spaces(normalize(visible));
}

/// Removes transcription conventions: compatibility forms, digit shapes, curly quotes, tatweel and Arabic
/// vowel signs.
inline std::u32string fold_conventions(std::u32string_view label) {
  std::u32string folded;
  for (const char32_t point : normalize(label, Form::nfkc)) {
    if (point == tatweel || (point >= 0x64B && point <= 0x652) || point == 0x670) continue;
    if ((point >= 0x660 && point <= 0x669) || (point >= 0x6F0 && point <= 0x6F9)) {
      folded += static_cast<char32_t>(U'0' + point % 16);
    } else if (point == U'‘' || point == U'’') {
      folded += U'\'';
    } else {
      folded += point == U'“' || point == U'”' || point == U'„' ? U'"' : point;
    }
  }
  return collapse_spaces(folded);
}

}  // namespace midad
