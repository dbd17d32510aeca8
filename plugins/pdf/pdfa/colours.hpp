// The requirements of PDF/A-2 on colours: ISO 19005-2, 6.2.3 and 6.2.4.
#pragma once

#include "pdf/objects/qpdf.hpp"

namespace midad {

class ColourChecker {
 public:
  /// Call it first.
  void conform_output_intent(QPDF& pdf);
  /// Ignores a `name` that is not that of a device colour space.
  void check_device_space(std::string_view name) const;
  /// Ignores an `array` that is not a colour space.
  void check_colour_space(const PdfObject& array);
  void record_overprint(PdfObject graphics_state);
  /// Call it last.
  void check_overprint() const;

 private:
  int intent_component_count_ = 0;
  bool has_icc_cmyk_ = false, has_overprint_ = false, has_overprint_mode_ = false;
  std::set<QPDFObjGen> checked_profiles_;
  std::map<std::string, std::string> separations_;  ///< The definition of each spot colour, by name.
};

}  // namespace midad
