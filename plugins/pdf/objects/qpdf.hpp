// The headers of qpdf, and accessors that tolerate objects of the wrong type.
#pragma once

// Debian 12's JSON.hh has a private vector of an incomplete type, which clang refuses in C++20. Only qpdf's own code
// ever makes one, so clang is shown a list there.
#ifdef __clang__
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <qpdf/PointerHolder.hh>
#include <set>
#include <string>
#include <vector>
#define vector list
#include <qpdf/JSON.hh>
#undef vector
#endif

#include <qpdf/Buffer.hh>
#include <qpdf/QPDF.hh>
#include <qpdf/QPDFPageObjectHelper.hh>

namespace midad {

using PdfObject = QPDFObjectHandle;

/// Follows `keys` through dictionaries and stream dictionaries. Null if an entry is missing.
template <class... Keys>
PdfObject get_entry(PdfObject object, const Keys&... keys) {
  for (const std::string& key : {std::string(keys)...}) {
    if (object.isStream()) object = object.getDict();
    object = object.isDictionary() && object.hasKey(key) ? object.getKey(key) : PdfObject::newNull();
  }
  return object;
}

inline std::vector<PdfObject> get_items(PdfObject array) {
  return array.isArray() ? array.getArrayAsVector() : std::vector<PdfObject>();
}

inline std::map<std::string, PdfObject> get_entries(PdfObject dictionary) {
  return dictionary.isDictionary() ? dictionary.getDictAsMap() : std::map<std::string, PdfObject>();
}

inline std::string get_name(PdfObject name) { return name.isName() ? name.getName() : ""; }

inline double get_number(PdfObject number, double fallback = 0) {
  return number.isNumber() ? number.getNumericValue() : fallback;
}

inline bool is_true(PdfObject flag) { return flag.isBool() && flag.getBoolValue(); }

inline PdfObject get_or_create_dictionary(PdfObject parent, const std::string& key) {
  if (!get_entry(parent, key).isDictionary()) parent.replaceKey(key, PdfObject::newDictionary());
  return parent.getKey(key);
}

inline PdfObject get_or_create_array(PdfObject parent, const std::string& key) {
  if (!get_entry(parent, key).isArray()) parent.replaceKey(key, PdfObject::newArray());
  return parent.getKey(key);
}

/// Whether `filter` is the stream's only filter.
inline bool has_only_filter(const PdfObject& stream, const std::string& filter) {
  PdfObject filters = get_entry(stream, "/Filter");
  return filters.isOrHasName(filter) && get_items(filters).size() <= 1;
}

inline std::string_view view_bytes(const Buffer& buffer) {
  return {reinterpret_cast<const char*>(buffer.getBuffer()), buffer.getSize()};
}

}  // namespace midad
