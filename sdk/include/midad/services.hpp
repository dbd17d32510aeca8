// The host's services: messages, progress, cancellation and threads.
#pragma once

#include <exception>
#include <midad/value.hpp>
#include <mutex>

namespace midad {

// These apply to the run that called the stage. Call them on the calling thread, or inside `parallel_for`.
inline void log(const std::string& message) { detail::host->log(message.c_str()); }
inline void progress(double fraction, const std::string& status) { detail::host->progress(fraction, status.c_str()); }
inline bool cancelled() { return detail::host->cancelled() != 0; }
/// The same services, for threads that the stage starts. Valid until the stage's function returns.
inline const midad_context& get_context() { return *detail::host->get_context(); }

/// Runs body(0) to body(count - 1) on the run's threads. Rethrows the exception of the lowest index that threw.
template <class Body>
void parallel_for(size_t count, const Body& body) {
  struct Loop {
    const Body& body;
    size_t failed_index;
    std::exception_ptr exception{};
    std::mutex mutex{};
  } loop{body, count};
  const auto run_iteration = [](void* context, size_t index) {
    auto& self = *static_cast<Loop*>(context);
    try {
      self.body(index);
    } catch (...) {
      const std::lock_guard lock(self.mutex);
      if (index < self.failed_index) {
        self.failed_index = index;
        self.exception = std::current_exception();
      }
    }
  };
  detail::host->parallel_for(count, run_iteration, &loop);
  if (loop.exception) std::rethrow_exception(loop.exception);
}

/// Runs body(first, count) over consecutive blocks of at most `block_size` indices. The blocks never depend on the
/// thread count.
template <class Body>
void parallel_blocks(size_t total, size_t block_size, const Body& body) {
  parallel_for((total + block_size - 1) / block_size,
               [&](size_t i) { body(i * block_size, std::min(block_size, total - i * block_size)); });
}

}  // namespace midad
