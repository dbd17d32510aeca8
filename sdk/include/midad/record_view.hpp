// Typed views over records, which preserve the fields that they do not declare.
#pragma once

#include <midad/value.hpp>

namespace midad {

/// Specialise it to store an enum as text: `names` in the order of the values, and the value that means `absent`.
template <class Enum>
struct EnumTraits;

/// The third argument of `visit` for a field that is always written, and whose absence is an error.
inline constexpr bool required_field = true;

namespace detail {

template <class T>
bool is_absent(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    return field == EnumTraits<T>::absent;
  } else if constexpr (requires { field.empty(); }) {
    return field.empty();
  } else if constexpr (requires { !field; }) {
    return !field;
  } else {
    return false;
  }
}

template <class T>
T read_field(std::string_view name, const Value& value) {
  if constexpr (std::is_enum_v<T>) {
    const auto& names = EnumTraits<T>::names;
    const auto found = std::find(names.begin(), names.end(), value.text());
    if (found == names.end()) throw Error("unknown " + std::string(name) + " \"" + std::string(value.text()) + "\"");
    return static_cast<T>(found - names.begin());
  } else {
    return value.as<T>();
  }
}

template <class T>
Value write_field(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    return EnumTraits<T>::names.at(static_cast<size_t>(field));
  } else {
    return field;
  }
}

}  // namespace detail

/// Base of a struct whose static `visit_fields(visit)` calls `visit(key, &View::member)` for each of up to 64 fields.
/// An optional field is written if the source record had it, if it was `set`, or if it is neither empty nor zero.
template <class View>
class RecordView {
 public:
  /// The fields that `View` does not declare. They are written after the declared ones.
  Record unknown_fields;

  /// Distinguishes an empty or zero field from an absent one.
  template <class T>
  bool has(T View::* member) const {
    return (present_mask_ & get_mask(member)) != 0 || !detail::is_absent(get_view().*member);
  }
  template <class T>
  View& set(T View::* member, std::type_identity_t<T> value) {
    present_mask_ |= get_mask(member);
    get_view().*member = std::move(value);
    return get_view();
  }
  /// Makes an optional field absent.
  template <class T>
  View& erase(T View::* member) {
    present_mask_ &= ~get_mask(member);
    get_view().*member = View().*member;
    return get_view();
  }

  operator Value() const {
    Record record;
    uint64_t mask = 1;
    View::visit_fields([&](std::string_view key, auto member, bool is_required = false) {
      if (is_required || (present_mask_ & mask) != 0 || !detail::is_absent(get_view().*member)) {
        if (Value value = detail::write_field(get_view().*member)) record.set(key, std::move(value));
      }
      mask <<= 1;
    });
    return record.update(unknown_fields);
  }

 protected:
  /// Call it in the body of the constructor from a Value.
  void read_fields(const Value& record) {
    size_t known_count = 0;
    uint64_t mask = 1;
    View::visit_fields([&]<class T>(std::string_view key, T View::* member, bool is_required = false) {
      const Value& value = record[key];
      if (value || is_required) get_view().*member = detail::read_field<T>(key, value);
      if (value) ++known_count;
      if (value) present_mask_ |= mask;
      mask <<= 1;
    });
    for (size_t i = 0; known_count < record.size() && i < record.size(); ++i) {
      bool is_known = false;
      View::visit_fields([&](std::string_view key, auto, bool = false) { is_known |= key == record.name(i); });
      if (!is_known) unknown_fields.set(record.name(i), record.items()[i]);
    }
  }

 private:
  friend View;
  RecordView() = default;

  View& get_view() { return static_cast<View&>(*this); }
  const View& get_view() const { return static_cast<const View&>(*this); }

  template <class T>
  static uint64_t get_mask(T View::* member) {
    uint64_t mask = 1, found_mask = 0;
    View::visit_fields([&]<class U>(std::string_view, [[maybe_unused]] U View::* other, bool = false) {
      if constexpr (std::is_same_v<T, U>) found_mask |= other == member ? mask : 0;
      mask <<= 1;
    });
    return found_mask;
  }

  uint64_t present_mask_ = 0;
};

}  // namespace midad
