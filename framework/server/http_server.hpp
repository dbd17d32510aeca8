// The HTTP/1.1 server under `midad serve` and `midad edit`: access checks, limits and graceful shutdown.
#pragma once

#include <functional>
#include <memory>
#include <midad/value.hpp>
#include <optional>

namespace midad {

struct HttpOptions {
  std::string host = "127.0.0.1";  ///< An IPv4 or IPv6 address, or "localhost".
  int port = 0;                    ///< 0 selects a free port.
  /// Required in every request if it is not empty. On an address other than loopback, a random one is the default.
  std::string token = {};
  size_t max_body_bytes = size_t{100} << 20;
  double timeout_seconds = 30;  ///< For an idle connection, for a request's header, and for each read and write.
  std::vector<std::string> public_paths = {};  ///< These need no token.
};

/// Thrown by a handler to answer with `status`. Any other Error gets the status for its code.
struct HttpError : Error {
  HttpError(int http_status, const std::string& message)
      : Error(message, is_limit_status(http_status) ? MIDAD_LIMIT_EXCEEDED : MIDAD_BAD_INPUT), status(http_status) {}
  static bool is_limit_status(int code) {
    return code == 408 || code == 413 || code == 429 || code == 431 || code == 504;
  }
  int status;
};

struct HttpRequest {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  std::string method;  ///< HEAD is presented as GET.
  std::string path;    ///< Percent-decoded, without the query.
  Fields query;        ///< Percent-decoded.
  Fields headers;      ///< The names are in lower case.
  std::string body;

  std::optional<std::string_view> find_query(std::string_view name) const;
  /// `name` is case-insensitive.
  std::optional<std::string_view> find_header(std::string_view name) const;
};

/// A handler calls `send` once, or `begin_stream` and then `write_chunk`. These throw an Error with MIDAD_CANCELLED if
/// the client has disconnected. An exception after `begin_stream` aborts the connection, so the client sees a failure.
class HttpResponse {
 public:
  HttpResponse() = default;
  HttpResponse(const HttpResponse&) = delete;
  HttpResponse& operator=(const HttpResponse&) = delete;
  virtual ~HttpResponse() = default;

  /// Replaces the header, including a default one. Throws if `value` has a control character.
  virtual void set_header(std::string_view name, std::string_view value) = 0;
  virtual void send(int status, std::string_view media_type, std::string_view body) = 0;
  virtual void begin_stream(int status, std::string_view media_type) = 0;
  virtual void write_chunk(std::string_view bytes) = 0;
  virtual bool is_client_connected() const = 0;
};

class HttpServer {
 public:
  /// Runs on the connection's own thread, so several run at once. It may move from the request.
  using Handler = std::function<void(HttpRequest& request, HttpResponse& response)>;

  /// Binds and listens. From now on, SIGINT and SIGTERM make `serve` return.
  HttpServer(HttpOptions options, Handler handler);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// "http://127.0.0.1:8080/", followed by "?token=..." if the token was generated.
  std::string get_url() const;
  /// Accepts connections until SIGINT or SIGTERM, and then waits for the requests in progress.
  void serve();
  /// Whether `serve` has stopped accepting. A handler that would block indefinitely must poll this.
  bool is_stopping() const;
  /// The number of responses with each status so far.
  std::vector<std::pair<int, uint64_t>> get_status_counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The name of a midad_error_code in JSON.
std::string_view get_error_code_name(midad_error_code code);

}  // namespace midad
