#include "runtime/inputs.hpp"

#include <array>
#include <cstring>
#include <format>
#include <midad/services.hpp>

#include "host/errors.hpp"
#include "host/extensions.hpp"
#include "host/values.hpp"
#include "storage/hash.hpp"

namespace fs = std::filesystem;

namespace midad {
namespace {

constexpr size_t max_standard_input_bytes = size_t{2} << 30;

void require_existing_path(const fs::path& path) {
  if (!fs::exists(path)) throw Error(path.string() + ": no such file or directory");
}

bool is_path_list(const Input& input) { return input.path == "-" && !input.content; }

}  // namespace

std::vector<Input> make_path_inputs(const std::vector<std::string>& paths) {
  std::vector<Input> inputs;
  inputs.reserve(paths.size());
  for (const std::string& path : paths) inputs.push_back({path});
  return inputs;
}

void require_existing_paths(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (path != "-") require_existing_path(path);
  }
}

Value load_document(const Entry& entry) {
  if (entry.description.is_error()) return entry.description;
  Value document =
      entry.reader ? entry.reader->call(std::array{entry.description, entry.reader_options}) : entry.content;
  if (!entry.transform_document) return document;
  return catching([&] { return (*entry.transform_document)(entry, std::move(document)); });
}

Inputs::DirectoryListing::DirectoryListing(fs::path directory) : path(std::move(directory)) {
  for (const auto& entry : fs::directory_iterator(path)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    offsets.push_back(static_cast<uint32_t>(names.size()));
    names.append(name.c_str(), name.size() + 1);
  }
  std::ranges::sort(offsets, [&](uint32_t a, uint32_t b) { return std::strcmp(&names[a], &names[b]) < 0; });
}

Inputs::Inputs(const Registry& registry, std::vector<Input> inputs, const InputOptions& options)
    : registry_(registry),
      inputs_(std::move(inputs)),
      has_path_list_(std::ranges::any_of(inputs_, is_path_list)),
      selected_page_number_(options.page_number),
      excluded_directory_(options.excluded_directory),
      transform_document_(options.transform_document) {
  request_template_.needs_labels = options.needs_labels;
  request_template_.needs_whole_pages = options.needs_whole_pages;
  request_template_.is_training = options.is_training;
  request_template_.allows_directory_labels = options.allows_directory_labels;
  request_template_.existing_text = options.existing_text;
  request_template_.set(&OpenRequest::is_pdfa, options.is_pdfa);
  reader_options_ = request_template_;
  for (const auto& [name, type] : registry.get_stages()) {
    if (type.has(MIDAD_READER)) readers_.emplace_back(type);
  }
  is_standard_input_detected_ = options.needs_labels;  // A file without a path has no label.
  if (options.needs_labels && std::ranges::none_of(inputs_, [](const Input& input) { return input.content.raw(); }))
    visit_named_paths(require_existing_path);
}

void Inputs::detect_standard_input() {
  if (!has_path_list_ || std::exchange(is_standard_input_detected_, true)) return;
  const std::string_view header = standard_input_.peek_bytes();
  const std::string first_line(header.substr(0, header.find_first_of("\r\n")));
  if (std::error_code error_code; header.empty() || (!first_line.contains('\0') && fs::exists(first_line, error_code)))
    return;
  // A reader that recognises the start of a file accepts it, or reports that it is truncated.
  const Value outcome = catching([&] { return select_reader(make_content_request({"", Value::from_bytes(header)})); });
  current_reader_ = nullptr;
  if (!outcome.is_error() && !outcome.flag()) {
    if (!header.contains('\0')) return;
    standard_input_.discard_input();
    throw Error("standard input is neither a file that Midad reads nor a list of paths in UTF-8, one on each line");
  }
  *std::ranges::find_if(inputs_, is_path_list) = {
      "stdin", Value::from_bytes(standard_input_.read_content(max_standard_input_bytes))};
}

void Inputs::spool_path_list() {
  detect_standard_input();
  if (has_path_list_) standard_input_.spool_list();
}

void Inputs::rewind_inputs() {
  standard_input_.rewind_list();
  next_input_index_ = file_count_ = unread_file_count_ = 0;
  directories_.clear();
  current_reader_ = nullptr;
}

void Inputs::visit_named_paths(const std::function<void(const fs::path&)>& visitor) {
  spool_path_list();
  while (const auto input = read_next_input())
    visitor(input->content ? std::format("<{:x}>", hash_value(input->content)) : input->path);
  rewind_inputs();
}

void Inputs::scan_entries(const std::function<bool(Entry&)>& visitor) {
  spool_path_list();
  std::optional<Entry> entry = read_unfiltered_entry();
  while (entry && visitor(*entry)) {
    progress(entry->done_fraction, "checking the inputs and outputs");
    entry = read_unfiltered_entry();
  }
  rewind_inputs();
}

std::optional<Input> Inputs::read_next_input() {
  for (; !directories_.empty(); directories_.pop_back()) {
    DirectoryListing& directory = directories_.back();
    if (directory.next_index < directory.offsets.size())
      return Input{directory.path / &directory.names[directory.offsets[directory.next_index++]]};
  }
  for (; next_input_index_ < inputs_.size() && is_path_list(inputs_[next_input_index_]); ++next_input_index_) {
    is_waiting_ = !may_wait_ && !standard_input_.is_path_ready();
    if (is_waiting_) return std::nullopt;
    if (!is_standard_input_detected_) current_input_ = {"stdin"};  // Names an error in the detection.
    detect_standard_input();
    if (inputs_[next_input_index_].content) break;
    if (auto path = standard_input_.read_path()) return Input{*path};
  }
  if (next_input_index_ == inputs_.size()) return std::nullopt;
  return inputs_[next_input_index_++];
}

bool Inputs::select_reader(const OpenRequest& request) {
  const Value record = request;
  const auto reader = std::ranges::find_if(readers_, [&](Stage& stage) { return open_input(stage, record); });
  current_reader_ = reader == readers_.end() ? nullptr : &*reader;
  return current_reader_ != nullptr;
}

Error Inputs::make_unsupported_file_error() const {
  std::string message = "not a kind of file that Midad reads";
  for (const std::string& error : registry_.get_load_errors()) message += "; a plugin did not load: " + error;
  return Error(message);
}

OpenRequest Inputs::make_content_request(const Input& input) const {
  OpenRequest request = request_template_;
  if (input.content.kind() == MIDAD_TENSOR) {
    request.set(&OpenRequest::path, input.path).pixels = input.content;
  } else {
    request.set(&OpenRequest::path, "").set(&OpenRequest::name, input.path).content = input.content;
  }
  return request;
}

void Inputs::open_content(const Input& input) {
  previous_source_.clear();
  if (!select_reader(make_content_request(input))) throw make_unsupported_file_error();
}

void Inputs::open_path(const fs::path& path) {
  const bool is_named = directories_.empty();
  const fs::file_status status = fs::status(path);
  if (fs::is_directory(status)) {
    if (std::error_code error_code; !is_named && fs::equivalent(path, excluded_directory_, error_code)) return;
    // A symbolic link to an ancestor would form a cycle.
    const auto is_same_directory = [&](const DirectoryListing& ancestor) {
      return fs::equivalent(ancestor.path, path);
    };
    if (std::ranges::none_of(directories_, is_same_directory)) directories_.emplace_back(path);
    return;
  }
  if (is_named && !fs::exists(status)) throw Error("no such file or directory");
  if (!is_named && is_excluded_ && is_excluded_(path)) return;
  OpenRequest request = request_template_;
  request.set(&OpenRequest::path, path.string());
  if (!is_named) request.directory = directories_.front().path.string();
  if (select_reader(request)) return;
  if (is_named) throw make_unsupported_file_error();
  if (unread_file_count_++ == 0) first_unread_file_ = path;
}

Entry Inputs::make_entry(Value description) {
  PageEntry view = description.is_error() ? PageEntry() : PageEntry(description);
  Entry entry;
  entry.source = description.is_error() ? current_input_.path : std::move(view.source);
  if (view.has(&PageEntry::page_number)) entry.page_number = view.page_number;
  entry.page_count = view.page_count;
  entry.byte_count = Value(view.byte_count).as<size_t>();
  entry.dependencies = std::move(view.files);
  entry.reader = current_reader_;
  entry.description = std::move(description);
  entry.reader_options = reader_options_;
  if (transform_document_) entry.transform_document = &transform_document_;
  entry.content = current_input_.content;
  // A manifest may name single pages of a file.
  entry.is_first_page =
      file_count_ == 0 || entry.page_number <= previous_page_number_ || entry.source != previous_source_;
  previous_source_ = entry.source;
  previous_page_number_ = entry.page_number;
  file_count_ += entry.is_first_page;
  entry.file_index = file_count_ - 1;
  const fs::path path = fs::path(entry.source).lexically_normal();
  const fs::path root = (directories_.empty() ? fs::path(current_input_.path).parent_path() : directories_.front().path)
                            .lexically_normal();
  entry.relative_path = root.empty() ? path.relative_path() : path.lexically_relative(root);
  if (entry.relative_path.empty() || *entry.relative_path.begin() == "..") entry.relative_path = path.filename();
  if (has_path_list_) return entry;

  // Each entry of a directory has an equal fraction of it, so that no file has to be counted in advance.
  double input_fraction = 1 / static_cast<double>(inputs_.size());
  entry.done_fraction = input_fraction * static_cast<double>(next_input_index_ - 1);
  for (const DirectoryListing& directory : directories_) {
    input_fraction /= static_cast<double>(directory.offsets.size());
    entry.done_fraction += input_fraction * static_cast<double>(directory.next_index - 1);
  }
  entry.done_fraction += input_fraction * view.done_fraction;
  return entry;
}

std::optional<Entry> Inputs::read_next_entry(bool may_wait) {
  may_wait_ = may_wait;
  is_waiting_ = false;
  const auto is_skipped = [&](Entry& entry) {
    if (selected_page_number_ > 0 && entry.page_number != selected_page_number_ && !entry.description.is_error())
      return true;
    return is_selected_ && !is_selected_(entry);
  };
  std::optional<Entry> entry = read_unfiltered_entry();
  while (entry && is_skipped(*entry)) entry = read_unfiltered_entry();
  if (!entry && !is_waiting_) report_unread_files();
  return entry;
}

void Inputs::report_unread_files() {
  const size_t count = std::exchange(unread_file_count_, 0);
  if (count == 0) return;
  std::string message = std::format("midad: skipped {} of a type that is not read from a directory{} {}",
                                    count == 1 ? "1 file" : std::format("{} files", count),
                                    count == 1 ? ":" : ", such as", first_unread_file_.string());
  for (const std::string& error : registry_.get_load_errors()) message += "\n  a plugin did not load: " + error;
  log(message);
}

std::optional<Entry> Inputs::read_unfiltered_entry() {
  while (true) {
    try {
      if (Value description = current_reader_ ? midad::read_next_entry(*current_reader_) : Value())
        return make_entry(std::move(description));
      current_reader_ = nullptr;
      auto input = read_next_input();
      if (!input) return std::nullopt;
      current_input_ = std::move(*input);
      if (current_input_.content.kind() == MIDAD_RECORD) {
        PageEntry loaded_page;
        loaded_page.source = current_input_.path;
        loaded_page.byte_count = static_cast<double>(compute_memory_size(current_input_.content)) / 8;
        return make_entry(loaded_page);
      }
      current_input_.content ? open_content(current_input_) : open_path(current_input_.path);
    } catch (const std::exception& exception) {
      current_reader_ = nullptr;
      return make_entry(Value::error(exception.what(), get_error_code(exception)));
    }
  }
}

}  // namespace midad
