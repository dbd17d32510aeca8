// 64-bit hashes. They are stored in journals, output logs and models, so their definitions must not change.
#pragma once

#include <filesystem>
#include <midad/value.hpp>

namespace midad {

/// SplitMix64 over each byte, for the fields that release 0.2.0 stored. The other functions use XXH3.
uint64_t compute_fingerprint(std::string_view bytes, uint64_t seed = 0);

uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);
/// Depends on the order of its arguments.
uint64_t combine_hashes(uint64_t first, uint64_t second);
/// Hashes the content. Returns 0 if `path` is not a readable regular file.
uint64_t hash_file(const std::filesystem::path& path);
uint64_t hash_value(const Value& value, uint64_t seed = 0);

}  // namespace midad
