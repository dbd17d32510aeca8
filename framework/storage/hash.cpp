#include "storage/hash.hpp"

#define XXH_INLINE_ALL
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>
#include <array>
#include <bit>
#include <midad/random.hpp>

#include "storage/tensor_bytes.hpp"

namespace midad {

uint64_t compute_fingerprint(std::string_view bytes, uint64_t seed) {
  for (const char byte : bytes) seed = Random(seed + static_cast<uint8_t>(byte)).bits();
  return seed;
}

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t combine_hashes(uint64_t first, uint64_t second) {
  const std::array words{first, second};
  return XXH3_64bits(words.data(), sizeof words);
}

uint64_t hash_file(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return 0;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return 0;
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);
  std::array<char, 1 << 16> buffer;
  ssize_t byte_count = 0;
  while ((byte_count = read(descriptor, buffer.data(), buffer.size())) > 0)
    XXH3_64bits_update(&state, buffer.data(), static_cast<size_t>(byte_count));
  close(descriptor);
  return byte_count < 0 ? 0 : XXH3_64bits_digest(&state);
}

uint64_t hash_value(const Value& value, uint64_t seed) {
  seed = combine_hashes(combine_hashes(seed, value.kind()), value.size());
  if (!value) return seed;
  const midad_value& raw = *value.raw();
  switch (value.kind()) {
    case MIDAD_FLAG:
    case MIDAD_NUMBER:
      return combine_hashes(seed, std::bit_cast<uint64_t>(raw.number));
    case MIDAD_TENSOR:
      for (const int64_t extent : std::span(raw.shape, raw.rank))
        seed = combine_hashes(seed, static_cast<uint64_t>(extent));
      return hash_bytes(get_tensor_bytes(value), seed);
    case MIDAD_LIST:
    case MIDAD_RECORD:
      for (size_t i = 0; i < value.size(); ++i)
        seed = hash_value(value.items()[i], value.kind() == MIDAD_RECORD ? hash_bytes(value.name(i), seed) : seed);
      return seed;
    case MIDAD_BYTES:
      return hash_bytes(value.get_bytes(), seed);
    default:
      return hash_bytes(value.text(), seed);
  }
}

}  // namespace midad
