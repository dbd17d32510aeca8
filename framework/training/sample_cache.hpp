// Holds each sample's slots: in memory within a budget, and in a temporary file beyond it.
#pragma once

#include <cstdio>
#include <memory>
#include <midad/value.hpp>

namespace midad {

class SampleCache {
 public:
  struct Handle {
    Value slots;
    size_t offset = 0, byte_count = 0;
  };

  explicit SampleCache(size_t memory_budget) : memory_budget_(memory_budget) {}

  /// Replaces the content of `handle`. Not thread-safe.
  void store_slots(Handle& handle, const std::vector<Value>& slots);
  /// Thread-safe, except against `store_slots`.
  std::vector<Value> load_slots(const Handle& handle) const;

 private:
  size_t memory_budget_, memory_bytes_ = 0, file_bytes_ = 0;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
};

}  // namespace midad
