#include "training/sample_cache.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "host/values.hpp"
#include "storage/safetensors.hpp"

namespace midad {
namespace {

Error make_cache_error() {
  return Error(std::string("cannot use a temporary file for the samples: ") + std::strerror(errno));
}

std::FILE* open_unlinked_file() {
  std::string name = (std::filesystem::temp_directory_path() / "midad-XXXXXX").string();
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) throw make_cache_error();
  unlink(name.c_str());
  return fdopen(descriptor, "w+b");
}

}  // namespace

void SampleCache::store_slots(Handle& handle, const std::vector<Value>& slots) {
  if (handle.slots) memory_bytes_ -= handle.byte_count;
  const Value list = slots;
  if (const size_t bytes = compute_memory_size(list); memory_bytes_ + bytes <= memory_budget_) {
    memory_bytes_ += bytes;
    handle = {list, 0, bytes};
    return;
  }
  if (!file_) file_.reset(open_unlinked_file());
  const std::string bytes = to_safetensors(Record().set("slots", list));
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size() || std::fflush(file_.get()) != 0)
    throw make_cache_error();
  handle = {{}, file_bytes_, bytes.size()};
  file_bytes_ += bytes.size();
}

std::vector<Value> SampleCache::load_slots(const Handle& handle) const {
  if (handle.slots) return handle.slots.as<std::vector<Value>>();
  std::string bytes(handle.byte_count, '\0');
  if (pread(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(handle.offset)) !=
      static_cast<ssize_t>(bytes.size()))
    throw make_cache_error();
  return from_safetensors(bytes)["slots"].as<std::vector<Value>>();
}

}  // namespace midad
