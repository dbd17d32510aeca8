#include "server/edit_routes.hpp"

#include <charconv>
#include <format>
#include <fstream>
#include <midad/unicode.hpp>
#include <ranges>

#include "server/edit_json.hpp"
#include "server/web_files.hpp"
#include "server/zip_writer.hpp"
#include "session/editing/suggestions.hpp"
#include "session/editing/temporary_directory.hpp"
#include "session/editing/text_export.hpp"
#include "session/front_end.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr auto binary_media_type = "application/octet-stream";

/// One request. Clients name scans by their ids in the listing, and never by a path.
class EditExchange {
 public:
  EditExchange(Editor& editor, const HttpRequest& request, HttpResponse& response)
      : editor_(editor), collection_(editor.get_collection()), request_(request), response_(response) {}

  void dispatch_request() {
    struct Route {
      std::string_view method, path;
      void (EditExchange::*handle)();
    };
    static constexpr auto routes = std::to_array<Route>({
        {"GET", "/api/collection", &EditExchange::send_collection},
        {"GET", "/api/progress", &EditExchange::send_progress},
        {"GET", "/api/status", &EditExchange::send_status},
        {"GET", "/api/suggestions", &EditExchange::send_suggestions},
        {"GET", "/api/export", &EditExchange::send_export},
        {"GET", "/api/model", &EditExchange::send_model},
        {"POST", "/api/training", &EditExchange::start_training},
        {"POST", "/api/training/cancellation", &EditExchange::cancel_training},
        {"GET", "/api/scans/ID", &EditExchange::send_layout},
        {"GET", "/api/scans/ID/image", &EditExchange::send_image},
        {"GET", "/api/scans/ID/alternatives", &EditExchange::send_alternatives},
        {"POST", "/api/scans/ID/changes", &EditExchange::apply_changes},
        {"POST", "/api/scans/ID/recognition", &EditExchange::recognize_scan},
    });
    constexpr std::string_view scan_prefix = "/api/scans/";
    std::string path = request_.path;
    if (path.starts_with(scan_prefix)) {
      const std::string id = path.substr(scan_prefix.size(), path.find('/', scan_prefix.size()) - scan_prefix.size());
      scan_ = require_scan(id);
      path.replace(scan_prefix.size(), id.size(), "ID");
    }
    const auto route = std::ranges::find(routes, path, &Route::path);
    const auto file = path.starts_with('/') ? find_web_file(path == "/" ? "index.html" : path.substr(1)) : std::nullopt;
    if (route == routes.end() && !file) throw HttpError(404, "there is no such resource");
    if (const std::string method(file ? "GET" : route->method); request_.method != method) {
      response_.set_header("Allow", method);
      throw HttpError(405, "the method must be " + method);
    }
    file ? response_.send(200, file->media_type, file->content) : (this->*route->handle)();
  }

 private:
  std::shared_ptr<Scan> require_scan(std::string_view id) const {
    std::shared_ptr<Scan> scan = collection_.find_scan(std::string(id));
    if (!scan) throw HttpError(404, "the directory no longer holds this scan");
    return scan;
  }

  std::string require_query(const char* name) const {
    const auto value = request_.find_query(name);
    if (!value) throw HttpError(400, std::format("the query has no \"{}\"", name));
    return std::string(*value);
  }

  void send_json(const Value& value) { response_.send(200, "application/json", format_json(value)); }

  void begin_download(const std::string& name, std::string_view media_type) {
    std::string disposition = "attachment; filename*=UTF-8''";
    for (const unsigned char byte : utf8(code_points(name)))
      disposition += std::isalnum(byte) != 0 || byte == '.' ? std::string(1, static_cast<char>(byte))
                                                            : std::format("%{:02X}", byte);
    response_.set_header("Content-Disposition", disposition);
    response_.begin_stream(200, media_type);
  }

  void send_file(const fs::path& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw Error("cannot read " + path.string());
    begin_download(path.filename(), binary_media_type);
    for (std::string buffer(size_t{1} << 20, '\0'); file.read(buffer.data(), std::ssize(buffer)).gcount() > 0;)
      response_.write_chunk(std::string_view(buffer).substr(0, static_cast<size_t>(file.gcount())));
  }

  std::string get_collection_name() const {
    const std::string name = (collection_.get_directory() / "").parent_path().filename();
    return name.empty() ? "midad" : name;
  }

  void send_collection() {
    std::vector<Value> scans, formats;
    for (const std::shared_ptr<Scan>& scan : editor_.update_scans())
      scans.push_back(Value::list(std::array<Value, 2>{scan->id, scan->name}));
    for (const auto& [name, type] : collection_.get_registry().get_stages()) {
      if (type.has(MIDAD_WRITER)) formats.push_back(Record().set("name", name).set("summary", type.table.summary));
    }
    send_json(Record().set("name", get_collection_name()).set("scans", scans).set("formats", formats));
  }

  void send_progress() {
    std::vector<Value> summaries;
    for (const std::string ids = require_query("scans"); const auto id : std::views::split(ids, ',')) {
      const std::shared_ptr<Scan> scan = collection_.find_scan(std::string(id.begin(), id.end()));
      summaries.push_back(scan ? describe_summary(*scan->compute_summary()) : Value());
    }
    send_json(Record().set("scans", summaries));
  }

  void send_status() { send_json(describe_status(editor_.get_status(), collection_.get_scans())); }

  void send_suggestions() {
    const std::string text = require_query("count");
    size_t count = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc() ||
        count > max_suggestion_count)
      throw HttpError(400, std::format("count must be a number up to {}", max_suggestion_count));
    std::vector<Value> lines;
    for (const Suggestion& suggestion : suggest_lines(collection_.get_scans(), count))
      lines.push_back(Record().set("scan", suggestion.scan_id).set("id", suggestion.line_id));
    send_json(Record().set("lines", lines));
  }

  /// Several files are sent as an archive.
  void send_export() {
    const auto scan_id = request_.find_query("scan");
    const ScanList scans = scan_id ? ScanList{require_scan(*scan_id)} : collection_.get_scans();
    const std::string format = require_query("format");
    const std::string stem =
        scan_id ? fs::path(scans[0]->get_files().get_layout_path()).stem().string() : get_collection_name();
    const TemporaryDirectory directory;
    TextExport result;
    editor_.execute([&] { result = export_text(collection_, scans, format, stem, directory.get_path()); },
                    [&] { return !response_.is_client_connected(); });
    response_.set_header("Midad-Omitted-Scans", std::to_string(result.omitted_scan_count));
    if (result.files.size() == 1) return send_file(directory.get_path() / result.files[0]);

    size_t byte_count = 0;
    for (const fs::path& file : result.files)
      byte_count += fs::file_size(directory.get_path() / file) + file.native().size();
    if (result.files.size() > ZipWriter::max_file_count || byte_count > ZipWriter::max_bytes) {
      throw Error(std::format("an archive holds at most {} files and {} MB; open a subdirectory to export a part",
                              ZipWriter::max_file_count, ZipWriter::max_bytes >> 20),
                  MIDAD_LIMIT_EXCEEDED);
    }
    begin_download(std::format("{}-{}.zip", stem, format), "application/zip");
    ZipWriter archive([&](std::string_view bytes) { response_.write_chunk(bytes); });
    for (const fs::path& file : result.files)
      archive.add_file(utf8(code_points(file.native())), read_file(directory.get_path() / file, ZipWriter::max_bytes));
    archive.finish_archive();
  }

  void send_model() {
    const fs::path path = editor_.get_status().model_path;
    if (path.empty()) throw HttpError(404, "no model has been trained");
    send_file(path);
  }

  void start_training() {
    constexpr double max_time_limit = 24 * 3600;
    const double time_limit = parse_json(request_.body)["time_limit"].number();
    if (time_limit < 1 || time_limit > max_time_limit)
      throw HttpError(400, std::format("time_limit must be from 1 to {} seconds", max_time_limit));
    editor_.start_training(time_limit);
    send_json(Record());
  }

  void cancel_training() {
    editor_.cancel_training();
    send_json(Record());
  }

  void send_layout() {
    const LayoutSnapshot snapshot = scan_->read_layout();
    send_json(request_.find_query("version") == format_version(snapshot) ? Value(Record()) : describe_layout(snapshot));
  }

  void send_image() {
    const EncodedImage image = scan_->get_files().render_scan();
    response_.send(200, image.media_type, image.bytes.get_bytes());
  }

  void send_alternatives() {
    send_json(Record().set("texts", editor_.find_alternatives(*scan_, require_query("line"))));
  }

  /// Answers once the changes are on the disk.
  void apply_changes() {
    const std::vector<LineEdit> edits = parse_line_edits(parse_json(request_.body)["changes"]);
    send_json(describe_layout(
        scan_->update_layout([&](const EditableLayout& layout) { return resolve_edits(layout, edits); })));
    scan_->compute_summary();
  }

  void recognize_scan() {
    editor_.recognize_scan(*scan_, parse_json(request_.body)["lines"].as<std::vector<std::string>>());
    send_json(Record());
  }

  Editor& editor_;
  Collection& collection_;
  const HttpRequest& request_;
  HttpResponse& response_;
  std::shared_ptr<Scan> scan_;  ///< The one in the request's path.
};

}  // namespace

void handle_edit_request(Editor& editor, const HttpRequest& request, HttpResponse& response) {
  response.set_header("Content-Security-Policy",
                      "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'; "
                      "require-trusted-types-for 'script'");
  response.set_header("Cross-Origin-Resource-Policy", "same-origin");
  response.set_header("Cache-Control", "no-store");
  try {
    EditExchange(editor, request, response).dispatch_request();
  } catch (const ConflictError& conflict) {
    throw HttpError(409, conflict.what());
  }
}

}  // namespace midad
