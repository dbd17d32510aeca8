// `midad serve`: reads images and PDF files over HTTP.
#pragma once

#include "server/http_server.hpp"
#include "session/session.hpp"

namespace midad {

struct ServiceOptions {
  std::vector<std::string> pipelines, settings;  ///< The first pipeline is the default. `settings` apply to each.
  size_t max_active_requests = 128;              ///< Queued or running; a further one gets status 429.
  double time_limit = 600;                       ///< In seconds, for one request after its upload.
};

/// Prints the address on standard output, and returns after SIGINT or SIGTERM, once all requests are answered.
void run_service(const Registry& registry, int thread_count, HttpOptions http, const ServiceOptions& options);

}  // namespace midad
