// Derives a stage's ports from the signature of its call operator.
#pragma once

#include <midad/random.hpp>
#include <midad/types.hpp>
#include <optional>
#include <tuple>

namespace midad::detail {

template <class T>
struct Port {
  static constexpr uint32_t flags = 0;
  using Item = T;
  static std::string type() { return T::type; }
  static T read(std::span<const Value> inputs, size_t index) { return inputs[index].as<T>(); }
  static Value write(const T& result) { return result; }
};

template <>
inline std::string Port<Value>::type() {
  return "record";
}
template <>
inline std::string Port<std::string>::type() {
  return "text";
}

/// Plugins built with the first SDK require both heights.
template <>
inline Value Port<Line>::write(const Line& result) {
  return Line(result).set(&Line::above, result.above).set(&Line::below, result.below);
}

template <class T>
struct Port<std::optional<T>> : Port<T> {
  static Value write(const std::optional<T>& result) { return result ? Port<T>::write(*result) : Value(); }
};

template <class T>
struct Port<std::vector<T>> {
  static constexpr uint32_t flags = 0;
  using Item = std::vector<T>;
  static std::string type() { return "list<" + Port<T>::type() + ">"; }
  static Item read(std::span<const Value> inputs, size_t index) { return inputs[index].as<Item>(); }
  static Value write(const Item& results) {
    std::vector<Value> values;
    values.reserve(results.size());
    for (const T& result : results) values.push_back(Port<T>::write(result));
    return Value::list(values);
  }
};

template <class Collection>
Collection convert_all(std::span<const Value> values) {
  Collection converted;
  converted.reserve(values.size());
  for (const Value& value : values) converted.push_back(value.as<typename Collection::value_type>());
  return converted;
}

template <class T>
struct Port<Many<T>> : Port<T> {
  static constexpr uint32_t flags = MIDAD_VARIADIC;
  static Many<T> read(std::span<const Value> inputs, size_t) { return convert_all<Many<T>>(inputs); }
};

template <class T>
struct Port<Batch<T>> : Port<T> {
  static constexpr uint32_t flags = MIDAD_BATCH;
  static Batch<T> read(std::span<const Value> inputs, size_t index) {
    return convert_all<Batch<T>>(inputs[index].items());
  }
  static Value write(const Batch<T>& results) { return Port<std::vector<T>>::write(results); }
};

template <class Call>
struct Signature;

template <class Stage, class Result, class... Inputs>
struct Signature<Result (Stage::*)(Inputs...) const> {
  static constexpr uint32_t flags = (Port<std::decay_t<Inputs>>::flags | ...);
  using FirstInput = typename Port<std::decay_t<std::tuple_element_t<0, std::tuple<Inputs...>>>>::Item;

  static std::string inputs() { return ((" " + Port<std::decay_t<Inputs>>::type()) + ...).substr(1); }
  static std::string output() { return Port<Result>::type(); }
  static Value call(const Stage& stage, std::span<const Value> values, uint64_t) {
    return [&]<size_t... Index>(std::index_sequence<Index...>) {
      return Port<Result>::write(stage(Port<std::decay_t<Inputs>>::read(values, Index)...));
    }(std::index_sequence_for<Inputs...>());
  }
};

/// A stage that takes a `Random` is an augmenter.
template <class Stage, class T>
struct Signature<T (Stage::*)(const T&, Random&) const> : Signature<T (Stage::*)(const T&) const> {
  static constexpr uint32_t flags = MIDAD_AUGMENTS;
  static Value call(const Stage& stage, std::span<const Value> values, uint64_t seed) {
    Random random(seed);
    return stage(values[0].as<T>(), random);
  }
};

}  // namespace midad::detail
