// Wrappers for Eigen's packets, which map to the widest vectors of the x86-64 level being built.
#pragma once

#include <Eigen/Core>

#include "lib/nn/backends/cpu/simd/kernels.hpp"

namespace midad::kernels {

using Packet = Eigen::internal::packet_traits<float>::type;
inline constexpr Size lane_count = Eigen::internal::packet_traits<float>::size;

using Array = Eigen::Map<Eigen::ArrayXf>;
using ConstArray = Eigen::Map<const Eigen::ArrayXf>;

// P is Packet or float.
template <class P>
[[gnu::always_inline]] inline P load(const float* source) {
  return Eigen::internal::ploadu<P>(source);
}
template <class P>
[[gnu::always_inline]] inline void store(float* destination, const P& value) {
  Eigen::internal::pstoreu(destination, value);
}
template <class P>
[[gnu::always_inline]] inline P broadcast(float value) {
  return Eigen::internal::pset1<P>(value);
}
template <class P>
[[gnu::always_inline]] inline P compute_max(const P& a, const P& b) {
  return Eigen::internal::pmax(a, b);
}

using Int32Packet = int32_t __attribute__((vector_size(sizeof(Packet))));
using Int16HalfPacket = int16_t __attribute__((vector_size(sizeof(Packet) / 2)));

template <class To, class From>
[[gnu::always_inline]] inline To bit_cast(const From& value) {
  return __builtin_bit_cast(To, value);
}

/// Stores rounded 16-bit integers, starting at element `index`.
template <class P>
[[gnu::always_inline]] inline void store_int16(float* pairs, Size index, const P& value) {
  // Adding 1.5 * 2^23 leaves the rounded number in the lowest bits.
  const P shifted =
      Eigen::internal::pmin(compute_max(value, broadcast<P>(-max_int16_level)), broadcast<P>(max_int16_level)) +
      0x1.8p23F;
  const auto write = [&](const auto& level) {
    __builtin_memcpy(reinterpret_cast<char*>(pairs) + 2 * index, &level, sizeof level);
  };
  if constexpr (std::is_same_v<P, float>) {
    write(static_cast<int16_t>(bit_cast<int32_t>(shifted)));
  } else {
    write(__builtin_convertvector(bit_cast<Int32Packet>(shifted), Int16HalfPacket));
  }
}

/// Calls body(Packet, index) for each full packet, and body(float, index) for each remaining element.
template <class Body>
[[gnu::always_inline]] inline void for_each_packet(Size count, const Body& body) {
  Size index = 0;
  for (; index + lane_count <= count; index += lane_count) body(Packet{}, index);
  for (; index < count; ++index) body(float{}, index);
}

/// The sum of term(P, index), in an order that does not depend on any address.
template <class Term>
[[gnu::always_inline]] inline float sum_packets(Size count, const Term& term) {
  Packet sums{};
  float remainder = 0;
  Size index = 0;
  for (; index + lane_count <= count; index += lane_count) sums += term(Packet{}, index);
  for (; index < count; ++index) remainder += term(float{}, index);
  return Eigen::internal::predux(sums) + remainder;
}

inline float compute_dot_product(const float* a, const float* b, Size count) {
  return sum_packets(count, [=]<class P>(P, Size i) -> P { return load<P>(a + i) * load<P>(b + i); });
}

template <class P>
P compute_tanh(const P& x) {
  return Eigen::internal::generic_fast_tanh_float(x);
}

template <class P>
P compute_sigmoid(const P& x) {
  return 0.5F + 0.5F * compute_tanh<P>(0.5F * x);
}

}  // namespace midad::kernels
