// One client's socket: parses its requests, and writes the responses. Boost.Beast stays inside the source file.
#pragma once

#include <atomic>

#include "server/http_server.hpp"

namespace midad {

class HttpConnection : public HttpResponse {
 public:
  /// Takes ownership of `socket`. `stop_event` becomes readable at shutdown. `buffered_bytes` is the size of the bodies
  /// that all connections hold.
  HttpConnection(int socket, int stop_event, const HttpOptions& options, std::atomic<size_t>& buffered_bytes);
  ~HttpConnection() override;

  /// Returns false if the client closes the connection, stays idle too long, or is idle at shutdown.
  bool wait_for_request();
  /// These throw HttpError for a malformed request or an exceeded limit.
  void read_header(HttpRequest& request);
  void read_body(HttpRequest& request);

  void set_header(std::string_view name, std::string_view value) override;
  void send(int status, std::string_view media_type, std::string_view body) override;
  void begin_stream(int status, std::string_view media_type) override;
  void write_chunk(std::string_view bytes) override;
  bool is_client_connected() const override;

  /// 0 until the response has begun.
  int get_status() const { return status_; }
  /// Ends a stream. Returns whether the connection can take another request.
  bool finish_response();

 private:
  struct Parser;

  void parse_until(const std::function<bool()>& is_done, double deadline_seconds);
  std::string format_header(int status, std::string_view media_type, std::optional<size_t> content_length);
  void write_bytes(std::string_view bytes);

  int socket_, stop_event_;
  const HttpOptions& options_;
  std::atomic<size_t>& buffered_bytes_;
  size_t own_buffered_bytes_ = 0;
  std::unique_ptr<Parser> parser_;
  std::string input_;  ///< Received, but not yet parsed.
  HttpRequest::Fields response_headers_;
  int status_ = 0;
  bool is_head_ = false, is_chunked_ = false, is_keep_alive_ = false;
};

}  // namespace midad
