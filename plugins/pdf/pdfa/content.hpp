// The requirements of PDF/A-2 on content streams.
#pragma once

#include "pdf/objects/operations.hpp"
#include "pdf/pdfa/colours.hpp"
#include "pdf/pdfa/fonts.hpp"

namespace midad {

class ContentChecker {
 public:
  explicit ContentChecker(const ColourChecker& colours) : colours_(colours) {}

  /// `owner` is a page, or a stream that holds content. The forms that it draws are checked too.
  void check_content(const PdfObject& owner, const PdfObject& resources) { check_stream(owner, resources, {}, 0); }
  bool is_checked(const PdfObject& stream) const { return checked_streams_.contains(stream.getObjGen()); }
  /// Call it once all content is checked.
  void conform_fonts() const;

 private:
  struct TextState {
    PdfObject font = PdfObject::newNull();
    bool is_invisible = false;
  };

  void check_stream(const PdfObject& owner, const PdfObject& resources, TextState state, size_t outer_depth);
  void record_text(const Operation& show, TextState state);
  void check_inline_image(const Operation& operation) const;

  const ColourChecker& colours_;
  std::set<QPDFObjGen> checked_streams_;
  /// By the stream, the font and visibility that it inherits, and its depth.
  std::set<std::tuple<QPDFObjGen, QPDFObjGen, bool, size_t>> checked_contexts_;
  std::map<std::string, FontUsage> fonts_;
};

}  // namespace midad
