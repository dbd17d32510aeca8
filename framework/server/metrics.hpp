// The counters of `midad serve`, in Prometheus's text format.
#pragma once

#include <array>
#include <atomic>

#include "server/http_server.hpp"
#include "session/session.hpp"

namespace midad {

/// Thread-safe.
class ServiceMetrics {
 public:
  void add_request_duration(double seconds);
  std::string format_metrics(const HttpServer& server, const Scheduler& scheduler) const;

  std::atomic<size_t> active_request_count = 0;
  std::atomic<uint64_t> page_count = 0, failed_page_count = 0, abandoned_request_count = 0;

 private:
  static constexpr std::array bucket_bounds{0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 60.0};

  std::array<std::atomic<uint64_t>, bucket_bounds.size() + 1> bucket_counts_{};
  std::atomic<double> total_seconds_ = 0;
};

}  // namespace midad
