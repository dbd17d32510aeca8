#include "server/service.hpp"

#include <charconv>
#include <format>
#include <ranges>

#include "server/metrics.hpp"
#include "server/multipart.hpp"
#include "server/openapi.hpp"
#include "session/front_end.hpp"

namespace midad {
namespace {

/// Output beyond this is streamed even for a single page.
constexpr size_t max_buffered_output_bytes = 1 << 20;

/// The formats in which a client can see that a page or a line has failed.
bool has_error_field(std::string_view format) { return format == "jsonl" || format == "csv"; }

struct ReadRequest {
  std::string pipeline_name;
  std::vector<Input> inputs = {};
  RunOptions options = {};
};

void set_parameter(ReadRequest& request, const std::string& name, const std::string& value) {
  const auto require_choice = [&](const std::vector<std::string>& choices) {
    if (!std::ranges::contains(choices, value)) throw Error(format_unknown_name(name, value, choices));
    return value;
  };
  RunOptions& options = request.options;
  if (name == "pipeline") {
    request.pipeline_name = value;
  } else if (name == "format") {
    options.output.formats = {value};
  } else if (name == "existing_text") {
    options.output.existing_text = require_choice({"replace", "skip"});
  } else if (name == "pdfa") {
    options.output.is_pdfa = require_choice({"true", "false"}) == "true";
  } else if (name == "page") {
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), options.page_number);
    if (error != std::errc() || end != value.data() + value.size() || options.page_number < 1)
      throw Error(std::format("page must be an integer from 1, not \"{}\"", value));
  } else {
    throw Error(format_unknown_name("parameter", name, {"pipeline", "format", "page", "existing_text", "pdfa"}));
  }
}

ReadRequest parse_read_request(const HttpRequest& http, const std::string& default_pipeline) {
  ReadRequest request{default_pipeline};
  request.options.output.formats = {"jsonl"};
  for (const auto& [name, value] : http.query) set_parameter(request, name, value);
  const auto parts = parse_form_data(http.find_header("content-type").value_or(""), http.body);
  if (!parts && !http.body.empty()) request.inputs.push_back({"upload", Value::from_bytes(http.body)});
  for (const FormPart& part : parts.value_or({})) {
    if (!part.file_name && part.name != "file") {
      set_parameter(request, part.name, std::string(part.content.substr(0, 256)));
      continue;
    }
    // The name is only printed, and never opened.
    std::string name = part.file_name.value_or("");
    name.erase(0, name.find_last_of("/\\") + 1);
    request.inputs.push_back({name.empty() ? "upload" : name, Value::from_bytes(part.content)});
  }
  if (request.inputs.empty()) throw Error("send an image or a PDF as the body, or as a file of multipart/form-data");
  return request;
}

/// Delays the status line for as long as possible, so that an early failure gets an error status.
class ResponseWriter {
 public:
  ResponseWriter(HttpResponse& response, std::string_view media_type) : response_(response), media_type_(media_type) {}

  void write_bytes(std::string_view bytes) {
    buffer_ += bytes;
    if (buffer_.size() > max_buffered_output_bytes) flush_stream();
  }
  void flush_stream() {
    if (buffer_.empty()) return;
    if (!std::exchange(is_streaming_, true)) response_.begin_stream(200, media_type_);
    response_.write_chunk(std::exchange(buffer_, {}));
  }
  void finish_response() { is_streaming_ ? flush_stream() : response_.send(200, media_type_, buffer_); }

 private:
  HttpResponse& response_;
  std::string_view media_type_;
  std::string buffer_;
  bool is_streaming_ = false;
};

class Service {
 public:
  Service(const Registry& registry, int thread_count, const ServiceOptions& options)
      : options_(options), scheduler_(thread_count) {
    for (const std::string& argument : options.pipelines) {
      const std::string name = std::filesystem::path(argument).stem().string();
      if (std::ranges::contains(pipeline_names_, name))
        throw Error(std::format("two pipelines have the name \"{}\"; rename one file", name));
      pipeline_names_.push_back(name);
      sessions_.emplace_back(registry, argument, options.settings).get_pipeline().require_trained();
    }
    std::vector<std::string> media_types;
    for (const auto& [name, type] : registry.get_stages()) {
      if (!type.has(MIDAD_WRITER)) continue;
      Stage writer(type);
      WriterTraits& traits = writer_traits_[name] = get_writer_traits(writer);
      if (traits.media_type.empty()) traits.media_type = "application/octet-stream";
      format_names_.push_back(name);
      media_types.push_back(traits.media_type);
    }
    openapi_ = format_openapi(pipeline_names_, format_names_, media_types);
  }

  void handle_request(const HttpServer& server, HttpRequest& request, HttpResponse& response) {
    const auto matches_route = [&](std::string_view method, std::string_view path) {
      if (request.path != path) return false;
      if (request.method == method) return true;
      response.set_header("Allow", method == "GET" ? "GET, HEAD" : method);
      throw HttpError(405, std::format("{} takes {}", path, method));
    };
    if (matches_route("POST", "/v1/read")) return admit_request(request, response);
    if (matches_route("GET", "/healthz")) return response.send(200, "application/json", "{\"status\":\"ok\"}\n");
    if (matches_route("GET", "/metrics"))
      return response.send(200, "text/plain; version=0.0.4; charset=utf-8",
                           metrics_.format_metrics(server, scheduler_));
    if (matches_route("GET", "/openapi.json") || matches_route("GET", "/"))
      return response.send(200, "application/json", openapi_);
    throw HttpError(404, "there is no such path; GET /openapi.json describes the service");
  }

 private:
  void admit_request(HttpRequest& http, HttpResponse& response) {
    const Stopwatch stopwatch;
    const size_t active_count = ++metrics_.active_request_count;
    const std::unique_ptr<ServiceMetrics, void (*)(ServiceMetrics*)> release_slot(
        &metrics_, [](ServiceMetrics* metrics) { --metrics->active_request_count; });
    if (active_count > options_.max_active_requests)
      throw HttpError(429, std::format("the queue of {} requests is full; retry later", options_.max_active_requests));
    ReadRequest request = parse_read_request(http, pipeline_names_.front());
    http.body = std::string();

    const auto is_timed_out = [&] { return stopwatch.get_seconds() > options_.time_limit; };
    // The client gets the errors. Its file names and text stay out of the server's log.
    RunContext context(1, {.log = [](std::string_view) {},
                           .report_progress = [](double, std::string_view) {},
                           .is_cancelled = [&] { return is_timed_out() || !response.is_client_connected(); }});
    try {
      read_inputs(context, std::move(request), response);
    } catch (const Error& error) {
      if (error.code != MIDAD_CANCELLED) throw;
      if (is_timed_out())
        throw HttpError(504, std::format("the request exceeded the time limit of {} s", options_.time_limit));
      ++metrics_.abandoned_request_count;
      throw HttpError(499, error.what());  // nginx's status for a client that has disconnected.
    }
    metrics_.add_request_duration(stopwatch.get_seconds());
  }

  void read_inputs(RunContext& context, ReadRequest request, HttpResponse& response) {
    const auto index =
        static_cast<size_t>(std::ranges::find(pipeline_names_, request.pipeline_name) - pipeline_names_.begin());
    if (index == sessions_.size()) {
      throw Error(std::format("unknown pipeline \"{}\"; this server has {}", request.pipeline_name,
                              join_strings(pipeline_names_, ", ")));
    }
    RunOptions& options = request.options;
    const std::string& format = options.output.formats.front();
    if (!writer_traits_.contains(format)) throw Error(format_unknown_name("format", format, format_names_));
    const WriterTraits& traits = writer_traits_.at(format);
    // An uploaded text must not run as a script of this origin.
    response.set_header("Content-Security-Policy", "default-src 'none'; sandbox");

    ResponseWriter writer(response, traits.media_type);
    const size_t input_count = request.inputs.size();
    size_t page_count = 0;
    options.scheduler = &scheduler_;
    options.output.write_bytes = [&](std::string_view bytes) { writer.write_bytes(bytes); };
    options.on_page = [&](const PageResult& page, const Value& row) {
      ++page_count;
      ++metrics_.page_count;
      const bool has_several_pages = input_count > 1 || (page.entry.page_count > 1 && options.page_number == 0);
      if (has_several_pages && traits.has(MIDAD_WRITES_ONE_PAGE))
        throw Error(
            std::format("the format {} holds one page; send one file, and select its page with ?page=N", format));
      if (const Value error = page.find_error()) {
        ++metrics_.failed_page_count;
        if (!has_several_pages || !has_error_field(format)) prefix_error(page.format_name(), error).checked();
      }
      for (const Line& line : format == "jsonl" ? std::vector<Line>() : Page(row).lines) {
        if (!line.error.empty())
          throw Error(std::format("{}: {}; format=jsonl gives the other lines", page.format_name(), line.error));
      }
      if (has_several_pages) writer.flush_stream();
    };
    sessions_[index].run(context, std::move(request.inputs), options);
    if (page_count == 0) throw Error(std::format("the file has no page {}", options.page_number));
    writer.finish_response();
  }

  const ServiceOptions& options_;
  std::vector<std::string> pipeline_names_, format_names_;
  std::deque<Session> sessions_;
  std::map<std::string, WriterTraits> writer_traits_;
  std::string openapi_;
  ServiceMetrics metrics_;
  Scheduler scheduler_;
};

}  // namespace

void run_service(const Registry& registry, int thread_count, HttpOptions http, const ServiceOptions& options) {
  Service service(registry, thread_count, options);
  http.public_paths = {"/healthz"};
  HttpServer server(std::move(http), [&](HttpRequest& request, HttpResponse& response) {
    service.handle_request(server, request, response);
  });
  write_file({}, std::format("Serving at {}\n", server.get_url()));
  server.serve();
}

}  // namespace midad
