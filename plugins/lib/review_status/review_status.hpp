// Stores a line's review status in ALTO and PAGE, within their schemas. `unchecked` is stored with a checksum of the
// text, so a line that another program has edited since reads as `unknown`.
//
//            PAGE: a tag in the TextLine's `custom`   ALTO
// checked    midad {status:checked;}                  CS="true" on the TextLine
// unchecked  midad {status:unchecked; crc:HEX;}       a processingStepDescription "unchecked LINE_ID HEX"
#pragma once

#include <midad/types.hpp>
#include <pugixml.hpp>
#include <set>

namespace midad {

class ReviewStatusReader {
 public:
  /// `root` is the `alto` or `PcGts` element.
  explicit ReviewStatusReader(const pugi::xml_node& root);

  /// `line` is a TextLine, and `text` its current text.
  ReviewStatus read_status(const pugi::xml_node& line, std::string_view text) const;

 private:
  bool is_alto_;
  std::set<std::string, std::less<>> descriptions_;
};

/// For a TextLine that is in its document and has its id. `unknown` removes the status. For ALTO, the time is linear in
/// the number of unchecked lines.
void write_review_status(pugi::xml_node line, ReviewStatus status, std::string_view text);
/// The same in constant time, for a line that has no status yet.
void add_review_status(pugi::xml_node line, ReviewStatus status, std::string_view text);

/// `custom` without the status.
std::string remove_status_tag(std::string_view custom);

}  // namespace midad
