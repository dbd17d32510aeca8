#include "server/http_server.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <cstring>
#include <format>
#include <list>
#include <random>
#include <ranges>
#include <thread>

#include "server/http_connection.hpp"
#include "session/front_end.hpp"

namespace midad {
namespace {

constexpr size_t max_connection_count = 512;
constexpr int signal_poll_milliseconds = 50;

bool is_loopback_host(const std::string& host) {
  in_addr ipv4{};
  in6_addr ipv6{};
  if (inet_pton(AF_INET, host.c_str(), &ipv4) == 1) return ntohl(ipv4.s_addr) >> 24 == 127;
  if (inet_pton(AF_INET6, host.c_str(), &ipv6) == 1) return IN6_IS_ADDR_LOOPBACK(&ipv6);
  return strcasecmp(host.c_str(), "localhost") == 0;
}

/// "[::1]:80" becomes "::1".
std::string remove_port(std::string_view authority) {
  if (authority.starts_with('[')) return std::string(authority.substr(1, authority.find(']') - 1));
  return std::string(authority.substr(0, authority.find(':')));
}

/// The time does not depend on where the texts differ.
bool is_equal_secret(std::string_view candidate, std::string_view secret) {
  size_t difference = candidate.size() ^ secret.size();
  for (size_t i = 0; i < candidate.size(); ++i)
    difference |= static_cast<uint8_t>(candidate[i] ^ secret[i % secret.size()]);
  return difference == 0;
}

std::string generate_token() {
  std::random_device random;
  return std::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

int get_http_status(const std::exception& exception) {
  if (const auto* error = dynamic_cast<const HttpError*>(&exception)) return error->status;
  return std::array{400, 413, 503, 500}[std::min(get_error_code(exception), MIDAD_INTERNAL_ERROR)];
}

}  // namespace

std::string_view get_error_code_name(midad_error_code code) {
  return std::array{"bad_input", "limit_exceeded", "cancelled", "internal"}[std::min(code, MIDAD_INTERNAL_ERROR)];
}

struct HttpServer::State {
  struct Worker {
    std::atomic<bool> is_finished = false;
    std::jthread thread;
  };

  State(HttpOptions server_options, Handler request_handler)
      : options(std::move(server_options)), handler(std::move(request_handler)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    stop_workers();
    close(stop_event);
  }

  void open_listener() {
    const std::string host = options.host == "localhost" ? "127.0.0.1" : options.host;
    addrinfo hints{}, *found = nullptr;
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    hints.ai_socktype = SOCK_STREAM;
    if (getaddrinfo(host.c_str(), std::to_string(options.port).c_str(), &hints, &found) != 0)
      throw Error(std::format("--host {}: expected an IPv4 or IPv6 address", host));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> address(found, freeaddrinfo);
    listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    const int enabled = 1;
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled);
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);  // Accepted sockets inherit it.
    sockaddr_in6 bound{};  // sockaddr_in has the port at the same offset.
    socklen_t size = sizeof bound;
    if (bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, reinterpret_cast<sockaddr*>(&bound), &size) != 0) {
      throw Error(std::format("cannot listen on {} port {}: {}; choose another --port or --host", host, options.port,
                              std::strerror(errno)));
    }
    options.port = ntohs(bound.sin6_port);
  }

  /// Cookies are not separated by port, so the name is.
  std::string get_cookie_prefix() const { return std::format("midad_token_{}=", options.port); }

  bool has_valid_token(const HttpRequest& request, HttpResponse& response) const {
    const std::string_view authorization = request.find_header("authorization").value_or("");
    constexpr std::string_view scheme = "Bearer ";
    if (boost::istarts_with(authorization, scheme))
      return is_equal_secret(authorization.substr(scheme.size()), options.token);
    const std::string prefix = get_cookie_prefix();
    if (is_equal_secret(request.find_query("token").value_or(""), options.token)) {
      response.set_header("Set-Cookie", prefix + options.token + "; Path=/; HttpOnly; SameSite=Strict");
      return true;
    }
    return std::ranges::any_of(
        std::views::split(request.find_header("cookie").value_or(""), ';'), [&](const auto& range) {
          std::string_view cookie(range);
          if (cookie.starts_with(' ')) cookie.remove_prefix(1);
          return cookie.starts_with(prefix) && is_equal_secret(cookie.substr(prefix.size()), options.token);
        });
  }

  void check_access(const HttpRequest& request, HttpResponse& response) const {
    const std::string_view host = request.find_header("host").value_or("");
    // A token defeats DNS rebinding by itself, and allows any name that leads to the server.
    if (options.token.empty() && !is_loopback_host(remove_port(host)))
      throw HttpError(403,
                      "the Host header is not a loopback address; start the server with a token to allow other names");
    if (const auto origin = request.find_header("origin");
        origin && *origin != std::format("http://{}", host) && *origin != std::format("https://{}", host))
      throw HttpError(403, "the Origin header names another site");
    if (options.token.empty() || std::ranges::contains(options.public_paths, request.path) ||
        has_valid_token(request, response))
      return;
    response.set_header("WWW-Authenticate", "Bearer");
    throw HttpError(401, "the token is missing or wrong; send it as \"Authorization: Bearer TOKEN\"");
  }

  /// Returns whether the connection can take another request.
  bool answer_request(HttpConnection& connection) {
    try {
      HttpRequest request;
      connection.read_header(request);
      check_access(request, connection);
      std::erase_if(request.query, [](const auto& field) { return field.first == "token"; });
      connection.read_body(request);
      handler(request, connection);
      if (connection.get_status() == 0) throw HttpError(404, "there is no such path");
    } catch (const std::exception& exception) {
      if (connection.get_status() != 0) return false;
      const int status = get_http_status(exception);
      if (status == 429) connection.set_header("Retry-After", "1");
      const Value body =
          Record().set("error", exception.what()).set("code", get_error_code_name(get_error_code(exception)));
      connection.send(status, "application/json", format_json(body) + "\n");
    }
    return connection.finish_response();
  }

  void serve_connection(int socket) {
    HttpConnection connection(socket, stop_event, options, buffered_bytes);
    for (bool is_open = true; is_open && connection.wait_for_request();) {
      const Value outcome = catching([&] { return answer_request(connection); });
      ++status_counts.at(static_cast<size_t>(connection.get_status()) % status_counts.size());
      is_open = !outcome.is_error() && outcome.flag();
    }
  }

  /// Connections beyond the limit wait in the kernel's backlog.
  void accept_connection() {
    workers.remove_if([](const Worker& worker) { return worker.is_finished.load(); });
    pollfd entry{workers.size() < max_connection_count ? listener : -1, POLLIN, 0};
    if (poll(&entry, 1, signal_poll_milliseconds) <= 0) return;
    const int socket = accept4(listener, nullptr, nullptr, SOCK_CLOEXEC);
    if (socket < 0) {
      if (errno == EMFILE || errno == ENFILE) poll(nullptr, 0, signal_poll_milliseconds);
      return;
    }
    Worker& worker = workers.emplace_back();
    try {
      worker.thread = std::jthread([this, socket, &worker] {
        catching([&] { serve_connection(socket); });
        worker.is_finished = true;
      });
    } catch (const std::system_error&) {
      close(socket);
      workers.pop_back();
    }
  }

  void stop_workers() {
    is_stopping = true;
    close(std::exchange(listener, -1));
    eventfd_write(stop_event, 1);
    workers.clear();
  }

  HttpOptions options;
  Handler handler;
  const console::InterruptScope interrupt_scope;
  int listener = -1, stop_event = eventfd(0, EFD_CLOEXEC);
  bool is_token_generated = false;
  std::atomic<bool> is_stopping = false;
  std::atomic<size_t> buffered_bytes = 0;
  std::array<std::atomic<uint64_t>, 600> status_counts{};
  std::list<Worker> workers;
};

HttpServer::HttpServer(HttpOptions options, Handler handler)
    : state_(std::make_unique<State>(std::move(options), std::move(handler))) {
  std::string& token = state_->options.token;
  if (!std::ranges::all_of(token,
                           [](unsigned char byte) { return std::isalnum(byte) || std::strchr("-._~+/=", byte); }))
    throw Error("the token may hold only ASCII letters, digits and -._~+/=");
  state_->is_token_generated = token.empty() && !is_loopback_host(state_->options.host);
  if (state_->is_token_generated) token = generate_token();
  state_->open_listener();
}

HttpServer::~HttpServer() = default;

std::string HttpServer::get_url() const {
  const HttpOptions& options = state_->options;
  return std::format("http://{}:{}/{}", options.host.contains(':') ? "[" + options.host + "]" : options.host,
                     options.port, state_->is_token_generated ? "?token=" + options.token : "");
}

void HttpServer::serve() {
  while (!console::is_interrupted()) state_->accept_connection();
  state_->stop_workers();
}

bool HttpServer::is_stopping() const { return state_->is_stopping; }

std::vector<std::pair<int, uint64_t>> HttpServer::get_status_counts() const {
  std::vector<std::pair<int, uint64_t>> counts;
  for (size_t status = 100; status < state_->status_counts.size(); ++status) {
    if (const uint64_t count = state_->status_counts[status]) counts.emplace_back(status, count);
  }
  return counts;
}

}  // namespace midad
