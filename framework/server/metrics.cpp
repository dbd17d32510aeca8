#include "server/metrics.hpp"

#include <unistd.h>
#include <format>
#include <fstream>

namespace midad {
namespace {

uint64_t get_resident_bytes() {
  uint64_t virtual_pages = 0, resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  return resident_pages * static_cast<uint64_t>(getpagesize());
}

}  // namespace

void ServiceMetrics::add_request_duration(double seconds) {
  ++bucket_counts_[static_cast<size_t>(std::ranges::lower_bound(bucket_bounds, seconds) - bucket_bounds.begin())];
  total_seconds_ += seconds;
}

std::string ServiceMetrics::format_metrics(const HttpServer& server, const Scheduler& scheduler) const {
  std::string text;
  const auto declare_metric = [&](std::string_view name, std::string_view type, std::string_view help) {
    text += std::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
  };
  const auto add_metric = [&](std::string_view name, uint64_t value, std::string_view help) {
    declare_metric(name, name.ends_with("_total") ? "counter" : "gauge", help);
    text += std::format("{} {}\n", name, value);
  };
  declare_metric("midad_http_responses_total", "counter", "Responses by status.");
  for (const auto& [status, count] : server.get_status_counts())
    text += std::format("midad_http_responses_total{{status=\"{}\"}} {}\n", status, count);
  add_metric("midad_active_requests", active_request_count, "Read requests that are queued or running.");
  add_metric("midad_abandoned_requests_total", abandoned_request_count, "Read requests whose client disconnected.");
  add_metric("midad_queued_pages", scheduler.get_queued_page_count(), "Pages that wait for a thread.");
  add_metric("midad_pages_total", page_count, "Pages processed.");
  add_metric("midad_failed_pages_total", failed_page_count, "Pages that could not be read.");
  add_metric("midad_batches_total", scheduler.get_batch_count(), "Batches of pages.");
  add_metric("process_resident_memory_bytes", get_resident_bytes(), "Resident memory.");

  declare_metric("midad_request_duration_seconds", "histogram", "Time of a read request after its upload.");
  uint64_t count = 0;
  for (size_t i = 0; i < bucket_counts_.size(); ++i) {
    count += bucket_counts_[i];
    text += std::format("midad_request_duration_seconds_bucket{{le=\"{}\"}} {}\n",
                        i < bucket_bounds.size() ? std::format("{}", bucket_bounds[i]) : "+Inf", count);
  }
  return text +
         std::format("{0}_sum {1}\n{0}_count {2}\n", "midad_request_duration_seconds", total_seconds_.load(), count);
}

}  // namespace midad
