#include "pdf/pdfa/fonts.hpp"

#include <freetype/freetype.h>
#include <freetype/ftadvanc.h>

#include <format>
#include <midad/unicode.hpp>
#include <optional>
#include <qpdf/QUtil.hh>

#include "pdf/pdfa/rules.hpp"

namespace midad {
namespace {

constexpr int windows_platform = 3, symbol_encoding = 0, unicode_encoding = 1;

/// An embedded font file.
class FontProgram {
 public:
  FontProgram(std::string name, PdfObject stream) : name_(std::move(name)), data_(stream.getStreamData()) {
    FT_Library library = nullptr;
    if (FT_Init_FreeType(&library) != 0) throw Error("cannot initialise FreeType");
    library_.reset(library);
    if (FT_New_Memory_Face(library, data_->getBuffer(), static_cast<FT_Long>(data_->getSize()), 0, &face_) != 0)
      refuse_font("is damaged");
  }

  [[noreturn]] void refuse_font(std::string_view cause) const {
    refuse_pdfa(std::format("the font {} {}", name_, cause));
  }

  int count_charmaps() const { return face_->num_charmaps; }

  /// A negative `encoding` matches any.
  bool select_charmap(int platform, int encoding) const {
    return std::ranges::any_of(std::span(face_->charmaps, static_cast<size_t>(count_charmaps())), [&](FT_CharMap map) {
      return map->platform_id == platform && (encoding < 0 || map->encoding_id == encoding) &&
             FT_Set_Charmap(face_, map) == 0;
    });
  }

  unsigned find_glyph(unsigned code) const { return FT_Get_Char_Index(face_, code); }
  unsigned find_glyph(const std::string& pdf_name) const { return FT_Get_Name_Index(face_, pdf_name.c_str() + 1); }

  /// 6.2.11.4.1, 6.2.11.5 and 6.2.11.8.
  void check_glyph(unsigned glyph, double expected_width) const {
    FT_Fixed advance = 0;
    if (glyph == 0 || FT_Get_Advance(face_, glyph, FT_LOAD_NO_SCALE, &advance) != 0)
      refuse_font("lacks a glyph that the document uses");
    if (std::abs(1000.0 * static_cast<double>(advance) / face_->units_per_EM - expected_width) > 1)
      refuse_font("has other glyph widths than the document states");
  }

 private:
  std::string name_;
  std::shared_ptr<Buffer> data_;
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library_{nullptr, FT_Done_FreeType};
  FT_Face face_ = nullptr;  ///< Owned by `library_`.
};

/// The widths in a CIDFont's /W, whose entries are `first [width ...]` or `first last width`.
std::map<unsigned, double> parse_cid_widths(const std::vector<PdfObject>& entries) {
  const auto get_cid = [&](size_t index) {
    return static_cast<unsigned>(std::clamp(get_number(entries[index]), 0.0, 65535.0));
  };
  std::map<unsigned, double> widths;
  for (size_t i = 0; i + 1 < entries.size(); i += 2) {
    unsigned cid = get_cid(i);
    for (const PdfObject& width : get_items(entries[i + 1])) widths[cid++] = get_number(width);
    if (!PdfObject(entries[i + 1]).isNumber() || i + 2 == entries.size()) continue;
    for (; cid <= get_cid(i + 1); ++cid) widths[cid] = get_number(entries[i + 2]);
    ++i;
  }
  return widths;
}

void check_composite_font(const FontUsage& usage, const PdfObject& descendant, const FontProgram& program) {
  if (!get_name(get_entry(usage.font, "/Encoding")).starts_with("/Identity-"))
    program.refuse_font("has a CMap other than Identity, which Midad cannot verify");
  PdfObject map_stream = get_entry(descendant, "/CIDToGIDMap");
  const auto map = map_stream.isStream() ? map_stream.getStreamData() : nullptr;
  const auto read_uint16 = [](std::string_view bytes, size_t offset) {
    return offset + 1 < bytes.size() ? 256U * uint8_t(bytes[offset]) + uint8_t(bytes[offset + 1]) : 0U;
  };
  std::set<unsigned> cids;
  for (const std::string& text : usage.visible_strings) {
    for (size_t offset = 0; offset < text.size(); offset += 2) cids.insert(read_uint16(text, offset));
  }
  const auto widths = parse_cid_widths(get_items(get_entry(descendant, "/W")));
  for (const unsigned cid : cids) {
    program.check_glyph(map ? read_uint16(view_bytes(*map), 2 * cid) : cid,
                        widths.contains(cid) ? widths.at(cid) : get_number(get_entry(descendant, "/DW"), 1000));
  }
}

/// The encoding of a simple font: ISO 32000-1, 9.6.6.
class SimpleEncoding {
 public:
  SimpleEncoding(PdfObject font, const FontProgram& program)
      : program_(program), is_true_type_(get_name(font.getKey("/Subtype")) == "/TrueType") {
    PdfObject encoding = font.getKey("/Encoding");
    base_ = get_name(encoding.isName() ? encoding : get_entry(encoding, "/BaseEncoding"));
    long code = 0;
    for (PdfObject& item : get_items(get_entry(encoding, "/Differences"))) {
      if (item.isName()) differences_[code++] = item.getName();
      if (item.isNumber()) code = std::lround(item.getNumericValue());
    }
    if (!is_true_type_) return;
    // 6.2.11.6.
    constexpr long symbolic_flag = 4;
    const bool has_symbol_map = program.select_charmap(windows_platform, symbol_encoding);
    const bool is_symbolic =
        (std::lround(get_number(get_entry(font, "/FontDescriptor", "/Flags"))) & symbolic_flag) != 0;
    if (is_symbolic ? !encoding.isNull() || !(has_symbol_map || program.count_charmaps() == 1)
                    : !has_standard_base() || program.count_charmaps() == (has_symbol_map ? 1 : 0))
      program.refuse_font("has an encoding that the standard forbids for TrueType");
  }

  unsigned find_glyph(uint8_t code) const {
    constexpr int unicode_platform = 0, macintosh_platform = 1, adobe_platform = 7, custom_encoding = 2;
    if (differences_.contains(code)) return program_.find_glyph(differences_.at(code));
    if (has_standard_base() && (program_.select_charmap(windows_platform, unicode_encoding) ||
                                program_.select_charmap(unicode_platform, -1))) {
      const std::string byte(1, static_cast<char>(code));
      const char32_t point =
          code_points(base_ == "/WinAnsiEncoding" ? QUtil::win_ansi_to_utf8(byte) : QUtil::mac_roman_to_utf8(byte))[0];
      return program_.find_glyph(point == 0xA0 ? U' ' : point == 0xAD ? U'-' : point);
    }
    if (!is_true_type_) {
      if (!program_.select_charmap(adobe_platform, custom_encoding)) program_.select_charmap(adobe_platform, -1);
    } else if (program_.select_charmap(windows_platform, symbol_encoding)) {
      if (const unsigned glyph = program_.find_glyph(0xF000U + code)) return glyph;
    } else {
      program_.select_charmap(macintosh_platform, -1);
    }
    return program_.find_glyph(code);
  }

 private:
  bool has_standard_base() const { return base_ == "/WinAnsiEncoding" || base_ == "/MacRomanEncoding"; }

  const FontProgram& program_;
  bool is_true_type_;
  std::string base_;
  std::map<long, std::string> differences_;
};

void check_simple_font(const FontUsage& usage, const FontProgram& program) {
  const auto widths = get_items(get_entry(usage.font, "/Widths"));
  const long first = std::lround(get_number(get_entry(usage.font, "/FirstChar"), -1)),
             last = std::lround(get_number(get_entry(usage.font, "/LastChar"), -1));
  if (first < 0 || std::ssize(widths) != last - first + 1) program.refuse_font("has incomplete /Widths");
  const SimpleEncoding encoding(usage.font, program);
  std::set<uint8_t> codes;
  for (const std::string& text : usage.visible_strings) codes.insert(text.begin(), text.end());
  for (const uint8_t code : codes) {
    program.check_glyph(
        encoding.find_glyph(code),
        get_number(code >= first && code <= last ? widths[static_cast<size_t>(code - first)]
                                                 : get_entry(usage.font, "/FontDescriptor", "/MissingWidth")));
  }
}

}  // namespace

void conform_font(const FontUsage& usage) {
  if (get_name(get_entry(usage.font, "/Subtype")) == "/Type3") return;
  const auto descendants = get_items(get_entry(usage.font, "/DescendantFonts"));
  PdfObject font = descendants.empty() ? usage.font : descendants.front(),
            descriptor = get_entry(font, "/FontDescriptor"), file = PdfObject::newNull();
  for (const char* key : {"/FontFile", "/FontFile2", "/FontFile3"}) {
    if (get_entry(descriptor, key).isStream()) file = descriptor.getKey(key);
  }
  const std::string name = get_name(get_entry(font, "/BaseFont"));
  if (file.isNull()) {
    if (!usage.visible_strings.empty()) refuse_pdfa(std::format("the font {} is not embedded", name));
    return;
  }
  // 6.2.11.4.2: these optional lists of glyphs are often incomplete.
  descriptor.removeKey("/CharSet");
  descriptor.removeKey("/CIDSet");
  if (get_name(font.getKey("/Subtype")) == "/CIDFontType2" && !font.hasKey("/CIDToGIDMap"))
    font.replaceKey("/CIDToGIDMap", PdfObject::newName("/Identity"));
  if (usage.visible_strings.empty()) return;
  const FontProgram program(name, file);
  descendants.empty() ? check_simple_font(usage, program) : check_composite_font(usage, font, program);
}

}  // namespace midad
