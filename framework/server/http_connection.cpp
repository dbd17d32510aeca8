#include "server/http_connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <array>
#include <charconv>
#include <format>
#include <ranges>
#include <utility>

#define BOOST_BEAST_USE_STD_STRING_VIEW
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "session/front_end.hpp"

namespace http = boost::beast::http;

namespace midad {
namespace {

constexpr size_t max_header_bytes = 16 << 10;
/// All connections together hold at most this many bodies of the maximum size.
constexpr size_t max_buffered_bodies = 8;
/// A body has the timeout, plus a second for each this many bytes.
constexpr double min_bytes_per_second = 16 << 10;

int poll_descriptor(int descriptor, short events, double seconds) {
  pollfd entry{descriptor, events, 0};
  const Stopwatch stopwatch;
  while (poll(&entry, 1, static_cast<int>(std::max(seconds - stopwatch.get_seconds(), 0.0) * 1000)) < 0 &&
         errno == EINTR) {
  }
  return entry.revents;
}

std::string decode_percents(std::string_view text, bool is_query) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += is_query && text[i] == '+' ? ' ' : text[i];
      continue;
    }
    const std::string_view digits = text.substr(i + 1, 2);
    uint8_t byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.begin() + 2 || byte == 0)
      throw HttpError(400, "the URL has an invalid percent-encoding");
    decoded += static_cast<char>(byte);
    i += 2;
  }
  return decoded;
}

void parse_target(std::string_view target, HttpRequest& request) {
  const size_t query_start = std::min(target.find('?'), target.size());
  request.path = decode_percents(target.substr(0, query_start), false);
  for (const auto range : std::views::split(target.substr(std::min(query_start + 1, target.size())), '&')) {
    const std::string_view pair(range);
    const size_t separator = std::min(pair.find('='), pair.size());
    if (pair.empty()) continue;
    request.query.emplace_back(decode_percents(pair.substr(0, separator), true),
                               decode_percents(pair.substr(std::min(separator + 1, pair.size())), true));
  }
}

}  // namespace

struct HttpConnection::Parser : http::request_parser<http::string_body> {};

std::optional<std::string_view> HttpRequest::find_query(std::string_view name) const {
  const auto found = std::ranges::find(query, name, &Fields::value_type::first);
  return found == query.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

std::optional<std::string_view> HttpRequest::find_header(std::string_view name) const {
  const auto found =
      std::ranges::find_if(headers, [&](const auto& field) { return boost::beast::iequals(field.first, name); });
  return found == headers.end() ? std::nullopt : std::optional<std::string_view>(found->second);
}

HttpConnection::HttpConnection(int socket, int stop_event, const HttpOptions& options,
                               std::atomic<size_t>& buffered_bytes)
    : socket_(socket), stop_event_(stop_event), options_(options), buffered_bytes_(buffered_bytes) {}

HttpConnection::~HttpConnection() {
  buffered_bytes_ -= own_buffered_bytes_;
  // Closing with unread input sends a reset, which would discard the error response at the client.
  if (status_ != 0 && !parser_->is_done()) {
    shutdown(socket_, SHUT_WR);
    std::array<char, 1 << 16> discarded;
    for (const Stopwatch stopwatch; stopwatch.get_seconds() < 2 && poll_descriptor(socket_, POLLIN, 0.5) != 0 &&
                                    recv(socket_, discarded.data(), discarded.size(), MSG_DONTWAIT) > 0;) {
    }
  }
  close(socket_);
}

bool HttpConnection::wait_for_request() {
  buffered_bytes_ -= std::exchange(own_buffered_bytes_, 0);
  parser_ = std::make_unique<Parser>();
  parser_->header_limit(max_header_bytes);
  parser_->body_limit(options_.max_body_bytes);
  status_ = 0;
  is_head_ = is_chunked_ = is_keep_alive_ = false;
  response_headers_ = {{"Cache-Control", "no-store"},
                       {"Cross-Origin-Resource-Policy", "same-origin"},
                       {"Referrer-Policy", "same-origin"},
                       {"X-Content-Type-Options", "nosniff"},
                       {"X-Frame-Options", "DENY"}};
  if (!input_.empty()) return true;
  std::array<pollfd, 2> entries{{{socket_, POLLIN, 0}, {stop_event_, POLLIN, 0}}};
  while (poll(entries.data(), entries.size(), static_cast<int>(options_.timeout_seconds * 1000)) < 0 &&
         errno == EINTR) {
  }
  char byte = 0;
  return entries[0].revents != 0 && recv(socket_, &byte, 1, MSG_PEEK | MSG_DONTWAIT) == 1;
}

void HttpConnection::parse_until(const std::function<bool()>& is_done, double deadline_seconds) {
  const Stopwatch stopwatch;
  std::array<char, 1 << 16> buffer;
  while (!is_done()) {
    boost::beast::error_code error = http::error::need_more;
    if (!input_.empty()) input_.erase(0, parser_->put(boost::asio::buffer(input_), error));
    if (error == http::error::body_limit)
      throw HttpError(413, std::format("the body is larger than the limit of {} bytes", options_.max_body_bytes));
    if (error == http::error::header_limit || (error == http::error::need_more && input_.size() > max_header_bytes))
      throw HttpError(431, std::format("the header is larger than the limit of {} bytes", max_header_bytes));
    if (!error) continue;
    if (error != http::error::need_more) throw HttpError(400, "malformed HTTP: " + error.message());

    const double remaining_seconds =
        deadline_seconds + static_cast<double>(own_buffered_bytes_) / min_bytes_per_second - stopwatch.get_seconds();
    if (remaining_seconds <= 0 ||
        poll_descriptor(socket_, POLLIN, std::min(remaining_seconds, options_.timeout_seconds)) == 0)
      throw HttpError(408, "the request did not arrive in time");
    const ssize_t byte_count = recv(socket_, buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (byte_count < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (byte_count <= 0) throw HttpError(400, "the request is truncated");
    input_.append(buffer.data(), static_cast<size_t>(byte_count));
    own_buffered_bytes_ += static_cast<size_t>(byte_count);
    // Small requests are always admitted, so that large uploads cannot block health checks.
    const size_t total_bytes = buffered_bytes_ += static_cast<size_t>(byte_count);
    if (total_bytes > max_buffered_bodies * options_.max_body_bytes && own_buffered_bytes_ > buffer.size())
      throw HttpError(429, "the server holds too many request bodies; retry later");
  }
}

void HttpConnection::read_header(HttpRequest& request) {
  parse_until([&] { return parser_->is_header_done(); }, options_.timeout_seconds);
  const auto& header = parser_->get();
  is_head_ = header.method() == http::verb::head;
  is_chunked_ = header.version() >= 11;
  request.method = is_head_ ? "GET" : header.method_string();
  for (const auto& field : header) {
    std::string& name = request.headers.emplace_back(field.name_string(), field.value()).first;
    for (char& character : name) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  // Boost 1.74 applies `body_limit` to a Content-Length only once the body starts.
  if (parser_->content_length().value_or(0) > options_.max_body_bytes)
    throw HttpError(413, std::format("the body is larger than the limit of {} bytes", options_.max_body_bytes));
  parse_target(header.target(), request);
}

void HttpConnection::read_body(HttpRequest& request) {
  if (!parser_->is_done() && boost::beast::iequals(request.find_header("expect").value_or(""), "100-continue"))
    write_bytes("HTTP/1.1 100 Continue\r\n\r\n");
  parse_until([&] { return parser_->is_done(); }, options_.timeout_seconds);
  request.body = std::move(parser_->get().body());
}

void HttpConnection::set_header(std::string_view name, std::string_view value) {
  if (std::ranges::any_of(value, [](unsigned char byte) { return byte < ' '; }))
    throw Error(std::format("the value of the header {} has a control character", name), MIDAD_INTERNAL_ERROR);
  std::erase_if(response_headers_, [&](const auto& field) { return boost::beast::iequals(field.first, name); });
  response_headers_.emplace_back(name, value);
}

std::string HttpConnection::format_header(int status, std::string_view media_type,
                                          std::optional<size_t> content_length) {
  if (!media_type.empty()) set_header("Content-Type", media_type);
  status_ = status;
  is_chunked_ = is_chunked_ && !content_length;
  is_keep_alive_ = parser_->is_done() && parser_->keep_alive() && (content_length || is_chunked_) &&
                   poll_descriptor(stop_event_, POLLIN, 0) == 0;
  std::string header =
      std::format("HTTP/1.1 {} {}\r\nConnection: {}\r\n", status,
                  http::obsolete_reason(static_cast<http::status>(status)), is_keep_alive_ ? "keep-alive" : "close");
  for (const auto& [name, value] : response_headers_) header += std::format("{}: {}\r\n", name, value);
  if (is_chunked_) header += "Transfer-Encoding: chunked\r\n";
  if (content_length && status != 204 && status != 304)
    header += std::format("Content-Length: {}\r\n", *content_length);
  return header + "\r\n";
}

void HttpConnection::write_bytes(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t byte_count = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (byte_count >= 0) {
      bytes.remove_prefix(static_cast<size_t>(byte_count));
    } else if ((errno != EAGAIN && errno != EINTR) ||
               poll_descriptor(socket_, POLLOUT, options_.timeout_seconds) == 0) {
      throw Error("the client has disconnected, or does not read the response", MIDAD_CANCELLED);
    }
  }
}

void HttpConnection::send(int status, std::string_view media_type, std::string_view body) {
  write_bytes(format_header(status, media_type, body.size()).append(is_head_ ? "" : body));
}

void HttpConnection::begin_stream(int status, std::string_view media_type) {
  write_bytes(format_header(status, media_type, std::nullopt));
}

void HttpConnection::write_chunk(std::string_view bytes) {
  if (bytes.empty() || is_head_) return;
  is_chunked_ ? write_bytes(std::format("{:x}\r\n{}\r\n", bytes.size(), bytes)) : write_bytes(bytes);
}

bool HttpConnection::is_client_connected() const { return poll_descriptor(socket_, POLLRDHUP, 0) == 0; }

bool HttpConnection::finish_response() {
  if (is_chunked_ && !is_head_) write_bytes("0\r\n\r\n");
  return is_keep_alive_;
}

}  // namespace midad
