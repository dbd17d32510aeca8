// Owning handles for the ABI's values.
#pragma once

#include <midad/abi.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace midad {

/// Thrown to fail one item, or the creation of a stage, with a message for the user.
struct Error : std::runtime_error {
  explicit Error(const std::string& message, midad_error_code error_code = MIDAD_BAD_INPUT)
      : std::runtime_error(message), code(error_code) {}
  midad_error_code code;
};

/// An IEEE 754 half, as the element of a tensor.
enum class Half : uint16_t {};

namespace detail {
inline const midad_host* host = nullptr;

template <class T>
inline constexpr int element_of = -1;
template <>
inline constexpr int element_of<uint8_t> = MIDAD_U8;
template <>
inline constexpr int element_of<int8_t> = MIDAD_I8;
template <>
inline constexpr int element_of<int32_t> = MIDAD_I32;
template <>
inline constexpr int element_of<Half> = MIDAD_F16;
template <>
inline constexpr int element_of<float> = MIDAD_F32;
template <>
inline constexpr int element_of<double> = MIDAD_F64;

template <class T>
inline constexpr bool is_vector = false;
template <class T>
inline constexpr bool is_vector<std::vector<T>> = true;

inline midad_value make_description(midad_kind kind) {
  midad_value description{};
  description.size = sizeof description;
  description.kind = kind;
  return description;
}
}  // namespace detail

/// A shared, immutable value: nothing, a flag, number, text, bytes, tensor, list, record or error.
class Value {
 public:
  Value() = default;
  Value(const Value& other) : raw_(other.raw_) {
    if (raw_) detail::host->retain(raw_);
  }
  Value(Value&& other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
  Value& operator=(Value other) noexcept {
    std::swap(raw_, other.raw_);
    return *this;
  }
  ~Value() {
    if (raw_) detail::host->release(raw_);
  }

  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T number) {
    auto description = detail::make_description(std::is_same_v<T, bool> ? MIDAD_FLAG : MIDAD_NUMBER);
    description.number = static_cast<double>(number);
    *this = create(description);
  }
  Value(std::string_view text) : Value(create(describe_string(MIDAD_TEXT, text))) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(const char* text) : Value(std::string_view(text)) {}

  /// A vector of tensor elements becomes a tensor; any other becomes a list.
  template <class T>
  Value(const std::vector<T>& items) {
    if constexpr (detail::element_of<T> >= 0) {
      *this = tensor<T>({static_cast<int64_t>(items.size())});
      std::copy(items.begin(), items.end(), static_cast<T*>(raw_->data));
    } else {
      *this = list(std::vector<Value>(items.begin(), items.end()));
    }
  }

  static Value list(std::span<const Value> items) {
    auto description = detail::make_description(MIDAD_LIST);
    description.count = items.size();
    description.items = raw_array(items);
    return create(description);
  }
  static Value from_bytes(std::string_view bytes) { return create(describe_string(MIDAD_BYTES, bytes)); }
  static Value error(std::string_view message, midad_error_code code = MIDAD_BAD_INPUT) {
    auto description = describe_string(MIDAD_ERROR, message);
    description.error_code = code;
    return create(description);
  }

  /// An uninitialised tensor.
  template <class T>
  static Value tensor(const std::vector<int64_t>& shape) {
    if (shape.size() > MIDAD_MAX_RANK) throw Error("a tensor has more than MIDAD_MAX_RANK dimensions");
    auto description = detail::make_description(MIDAD_TENSOR);
    description.element = detail::element_of<T>;
    description.rank = static_cast<uint32_t>(shape.size());
    std::copy(shape.begin(), shape.end(), description.shape);
    return create(description);
  }

  static Value create(const midad_value& description, void (*dispose)(void*) = nullptr, void* owner = nullptr) {
    const midad_value* created = detail::host->create(&description, dispose, owner);
    if (!created) throw Error("out of memory", MIDAD_LIMIT_EXCEEDED);
    return adopt(created);
  }
  /// Takes ownership of the caller's reference.
  static Value adopt(const midad_value* raw) {
    Value value;
    value.raw_ = raw;
    return value;
  }
  /// Adds a reference.
  static Value share(const midad_value* raw) {
    if (raw) detail::host->retain(raw);
    return adopt(raw);
  }
  const midad_value* raw() const { return raw_; }
  /// Transfers the reference to the caller.
  const midad_value* detach() { return std::exchange(raw_, nullptr); }
  /// A Value is one pointer, so an array of them is the array of pointers that the ABI takes.
  static const midad_value* const* raw_array(std::span<const Value> values) {
    return reinterpret_cast<const midad_value* const*>(values.data());
  }

  midad_kind kind() const { return raw_ ? static_cast<midad_kind>(raw_->kind) : MIDAD_NOTHING; }
  explicit operator bool() const { return raw_ != nullptr; }
  bool is_error() const { return kind() == MIDAD_ERROR; }
  midad_error_code get_error_code() const {
    return static_cast<midad_error_code>(expect(MIDAD_ERROR, "an error").error_code);
  }
  size_t size() const { return raw_ ? raw_->count : 0; }

  /// Throws if this is an error.
  Value checked() && {
    if (is_error()) throw Error(std::string(text()), get_error_code());
    return std::move(*this);
  }

  double number() const { return expect(MIDAD_NUMBER, "a number").number; }
  /// Nothing counts as false.
  bool flag() const { return raw_ && expect(MIDAD_FLAG, "true or false").number != 0; }
  std::string_view text() const {
    return {static_cast<const char*>(expect(is_error() ? MIDAD_ERROR : MIDAD_TEXT, "a text").data), size()};
  }
  /// The content of bytes, or of a text.
  std::string_view get_bytes() const {
    return {static_cast<const char*>(expect(kind() == MIDAD_TEXT ? MIDAD_TEXT : MIDAD_BYTES, "bytes").data), size()};
  }
  /// The items of a list or record; nothing has none.
  std::span<const Value> items() const {
    if (!raw_) return {};
    const auto& parent = expect(kind() == MIDAD_RECORD ? MIDAD_RECORD : MIDAD_LIST, "a list");
    return {reinterpret_cast<const Value*>(parent.items), size()};
  }
  std::string_view name(size_t index) const { return expect(MIDAD_RECORD, "a record").names[index]; }
  /// A record's field, or nothing.
  const Value& operator[](std::string_view field) const {
    static const Value missing;
    for (size_t i = 0; i < size(); ++i) {
      if (name(i) == field) return items()[i];
    }
    return missing;
  }
  template <class T>
  std::span<const T> elements() const {
    const auto& tensor = expect(MIDAD_TENSOR, "a tensor");
    if (static_cast<int>(tensor.element) != detail::element_of<T>) throw Error("a tensor has the wrong element type");
    return {static_cast<const T*>(tensor.data), size()};
  }

  /// Converts to a number, string, vector or any type constructible from a Value. Throws on a mismatch.
  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, bool>) {
      return flag();
    } else if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      if (!(number() >= static_cast<double>(Limits::min()) && number() < std::ldexp(1.0, Limits::digits))) {
        throw Error("an integer is out of range");
      }
      return static_cast<T>(number());
    } else if constexpr (std::is_floating_point_v<T>) {
      return static_cast<T>(number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      return std::string(text());
    } else if constexpr (detail::is_vector<T>) {
      using Item = typename T::value_type;
      if constexpr (detail::element_of<Item> >= 0) {
        if (kind() == MIDAD_TENSOR) return T(elements<Item>().begin(), elements<Item>().end());
      }
      T converted;
      converted.reserve(size());
      for (const Value& item : items()) converted.push_back(item.as<Item>());
      return converted;
    } else {
      return T(*this);
    }
  }

 private:
  static midad_value describe_string(midad_kind kind, std::string_view text) {
    auto description = detail::make_description(kind);
    description.count = text.size();
    description.data = const_cast<char*>(text.data());
    return description;
  }
  const midad_value& expect(midad_kind expected, const char* kind_name) const {
    if (kind() != expected) throw Error(std::string("expected ") + kind_name);
    return *raw_;
  }

  const midad_value* raw_ = nullptr;
};

/// Builds a record: `Record().set("text", "a").set("confidence", 0.5)`.
class Record {
 public:
  Record() = default;
  explicit Record(const Value& record) {
    for (size_t i = 0; i < record.size(); ++i) set(record.name(i), record.items()[i]);
  }

  Record& set(std::string_view name, Value value) {
    const auto index = static_cast<size_t>(std::find(names_.begin(), names_.end(), name) - names_.begin());
    if (index == names_.size()) {
      names_.emplace_back(name);
      values_.emplace_back();
    }
    values_[index] = std::move(value);
    return *this;
  }

  /// Sets each field of `other`.
  Record& update(const Record& other) {
    for (size_t i = 0; i < other.names_.size(); ++i) set(other.names_[i], other.values_[i]);
    return *this;
  }

  template <class T>
  T get(std::string_view name) const {
    const auto found = std::find(names_.begin(), names_.end(), name);
    if (found == names_.end()) throw Error("\"" + std::string(name) + "\" is missing");
    return values_[static_cast<size_t>(found - names_.begin())].as<T>();
  }

  operator Value() const {
    std::vector<const char*> names;
    names.reserve(names_.size());
    for (const auto& name : names_) names.push_back(name.c_str());
    auto description = detail::make_description(MIDAD_RECORD);
    description.count = names.size();
    description.names = names.data();
    description.items = Value::raw_array(values_);
    return Value::create(description);
  }

 private:
  std::vector<std::string> names_;
  std::vector<Value> values_;
};

/// What a trained stage stores in a model: named tensors, numbers, texts, lists and records.
using State = Record;

/// Calls `function` and returns its value, or an error value if it throws.
template <class Function>
Value catching(Function&& function) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(function())>) {
      function();
      return {};
    } else {
      return function();
    }
  } catch (const Error& error) {
    return Value::error(error.what(), error.code);
  } catch (const std::bad_alloc&) {
    return Value::error("out of memory", MIDAD_LIMIT_EXCEEDED);
  } catch (const std::exception& error) {
    return Value::error(error.what(), MIDAD_INTERNAL_ERROR);
  } catch (...) {
    return Value::error("unknown exception", MIDAD_INTERNAL_ERROR);
  }
}

}  // namespace midad
