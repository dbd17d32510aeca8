// 64-byte SIMD types for the classical stages. The compiler lowers them to the target's vector width.
#pragma once

#include <cstdint>
#include <cstring>

/// Compiles a function for each x86-64 level, with dispatch at load time. Its callees must be inlined.
#if defined(__x86_64__) && !defined(__clang__)
#define MIDAD_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
#else
#define MIDAD_VECTORIZED
#endif

namespace midad {

inline constexpr size_t float_lanes = 16, word_lanes = 8;
using Floats = float __attribute__((vector_size(64), aligned(4)));
using Words = uint64_t __attribute__((vector_size(64), aligned(8)));
// For loads and stores. Clang honours a reduced alignment only on a typedef.
typedef float UnalignedFloats __attribute__((vector_size(64), aligned(4)));
typedef uint64_t UnalignedWords __attribute__((vector_size(64), aligned(8)));

inline Floats load(const float* source) { return *reinterpret_cast<const UnalignedFloats*>(source); }
inline Words load(const uint64_t* source) { return *reinterpret_cast<const UnalignedWords*>(source); }
inline void store(float* destination, const Floats& value) { *reinterpret_cast<UnalignedFloats*>(destination) = value; }
inline void store(uint64_t* destination, const Words& value) {
  *reinterpret_cast<UnalignedWords*>(destination) = value;
}

inline size_t round_up_to_lanes(size_t float_count) {
  return (float_count + float_lanes - 1) / float_lanes * float_lanes;
}

inline bool has_set_bit(const Words& words) {
  uint64_t bits = 0;
  for (size_t lane = 0; lane < word_lanes; ++lane) bits |= words[lane];
  return bits != 0;
}

}  // namespace midad
