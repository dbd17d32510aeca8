#include "output/markup.hpp"

#include <unicode/locid.h>

#include <format>
#include <map>
#include <midad/unicode.hpp>

namespace midad {
namespace {

/// The values of PAGE's LanguageSimpleType.
constexpr std::string_view page_languages =
    "|Abkhaz|Afar|Afrikaans|Akan|Albanian|Amharic|Arabic|Aragonese|Armenian|Assamese|Avaric|Avestan|Aymara|"
    "Azerbaijani|Bambara|Bashkir|Basque|Belarusian|Bengali|Bihari|Bislama|Bosnian|Breton|Bulgarian|Burmese|"
    "Cambodian|Cantonese|Catalan|Chamorro|Chechen|Chichewa|Chinese|Chuvash|Cornish|Corsican|Cree|Croatian|Czech|"
    "Danish|Divehi|Dutch|Dzongkha|English|Esperanto|Estonian|Ewe|Faroese|Fijian|Finnish|French|Fula|Gaelic|"
    "Galician|Ganda|Georgian|German|Greek|Guaraní|Gujarati|Haitian|Hausa|Hebrew|Herero|Hindi|Hiri Motu|Hungarian|"
    "Icelandic|Ido|Igbo|Indonesian|Interlingua|Interlingue|Inuktitut|Inupiaq|Irish|Italian|Japanese|Javanese|"
    "Kalaallisut|Kannada|Kanuri|Kashmiri|Kazakh|Khmer|Kikuyu|Kinyarwanda|Kirundi|Komi|Kongo|Korean|Kurdish|"
    "Kwanyama|Kyrgyz|Lao|Latin|Latvian|Limburgish|Lingala|Lithuanian|Luba-Katanga|Luxembourgish|Macedonian|"
    "Malagasy|Malay|Malayalam|Maltese|Manx|Māori|Marathi|Marshallese|Mongolian|Nauru|Navajo|Ndonga|Nepali|"
    "North Ndebele|Northern Sami|Norwegian|Norwegian Bokmål|Norwegian Nynorsk|Nuosu|Occitan|Ojibwe|"
    "Old Church Slavonic|Oriya|Oromo|Ossetian|Pāli|Panjabi|Pashto|Persian|Polish|Portuguese|Punjabi|Quechua|"
    "Romanian|Romansh|Russian|Samoan|Sango|Sanskrit|Sardinian|Serbian|Shona|Sindhi|Sinhala|Slovak|Slovene|Somali|"
    "South Ndebele|Southern Sotho|Spanish|Sundanese|Swahili|Swati|Swedish|Tagalog|Tahitian|Tajik|Tamil|Tatar|"
    "Telugu|Thai|Tibetan|Tigrinya|Tonga|Tsonga|Tswana|Turkish|Turkmen|Twi|Uighur|Ukrainian|Urdu|Uzbek|Venda|"
    "Vietnamese|Volapük|Walloon|Welsh|Western Frisian|Wolof|Xhosa|Yiddish|Yoruba|Zhuang|Zulu|other|";

bool is_page_language(const std::string& name) {
  return !name.contains('|') && page_languages.contains("|" + name + "|");
}

std::string get_english_name(const std::string& code) {
  icu::UnicodeString display_name;
  std::string name;
  return icu::Locale(code.c_str()).getDisplayLanguage(icu::Locale::getEnglish(), display_name).toUTF8String(name);
}

/// As the source wrote it: a code, or one of PAGE's names.
std::string get_source_language(const Markup& markup) {
  for (const char* name : {"primaryLanguage", "LANG", "language"}) {
    if (std::string language = get_source_attribute(markup, name); !language.empty()) return language;
  }
  return {};
}

}  // namespace

std::string get_source_attribute(const Markup& markup, std::string_view name) {
  const Value& value = markup.attributes[name];
  return value ? make_printable(value.text()) : "";
}

void add_attribute(pugi::xml_node node, const char* name, const std::string& value) {
  if (!value.empty() && !node.attribute(name)) node.append_attribute(name) = value.c_str();
}

void copy_attributes(pugi::xml_node node, const Markup& markup, std::initializer_list<const char*> names) {
  for (const char* name : names) add_attribute(node, name, get_source_attribute(markup, name));
}

std::string format_rotation(const Markup& markup) {
  if (markup.rotation == 0) return {};
  return std::format("{:g}", markup.rotation == -180 ? 180 : markup.rotation);
}

std::string get_language_code(const Markup& markup) {
  const std::string language = get_source_language(markup);
  if (language.empty()) return {};
  if (!is_page_language(language)) {
    UErrorCode status = U_ZERO_ERROR;
    icu::Locale::forLanguageTag(language, status);
    return U_SUCCESS(status) ? language : "";
  }
  static const auto codes_by_name = [] {
    std::map<std::string, std::string> codes;
    for (const char* const* code = icu::Locale::getISOLanguages(); *code; ++code)
      codes.emplace(get_english_name(*code), *code);
    return codes;
  }();
  const auto code = codes_by_name.find(language);
  return code == codes_by_name.end() ? "" : code->second;
}

std::string get_language_name(const Markup& markup) {
  std::string language = get_source_language(markup);
  if (language.empty() || is_page_language(language)) return language;
  language = get_english_name(language);
  return is_page_language(language) ? language : "other";
}

}  // namespace midad
