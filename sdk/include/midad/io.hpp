// The interfaces of readers and writers.
#pragma once

#include <midad/extensions.hpp>
#include <midad/record_view.hpp>
#include <optional>

namespace midad {

/// Offers a file to a reader. The fields from `needs_labels` on are also the options of the reader's call.
struct OpenRequest : RecordView<OpenRequest> {
  static constexpr auto type = "record";
  std::string path;       ///< Present but empty with `content`, so that no reader opens a file for it.
  Value content;          ///< The bytes of a file in memory.
  std::string name;       ///< The `source` of the pages of `content`. Not a path.
  Value pixels;           ///< An image in memory, which `path` only names.
  std::string directory;  ///< The one that is being traversed; empty for a file that the user named.
  bool needs_labels = false, needs_whole_pages = false, is_training = false;
  bool allows_directory_labels = false;  ///< Whether a directory's name may be a label.
  std::string existing_text;             ///< "replace" or "skip".
  bool is_pdfa = false;                  ///< The output is PDF/A, so a source that cannot conform is refused.
  double variation = 0;                  ///< Selects the image of a generated line.

  OpenRequest() = default;
  explicit OpenRequest(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("path", &OpenRequest::path);
    visit("content", &OpenRequest::content);
    visit("name", &OpenRequest::name);
    visit("pixels", &OpenRequest::pixels);
    visit("folder", &OpenRequest::directory);
    visit("labels", &OpenRequest::needs_labels, required_field);
    visit("whole_pages", &OpenRequest::needs_whole_pages, required_field);
    visit("training", &OpenRequest::is_training, required_field);
    visit("folder_labels", &OpenRequest::allows_directory_labels, required_field);
    visit("existing_text", &OpenRequest::existing_text);
    visit("pdfa", &OpenRequest::is_pdfa);
    visit("variation", &OpenRequest::variation);
  }
};

/// One page of an open file. The reader's call receives it, with the `unknown_fields` that the reader added.
struct PageEntry : RecordView<PageEntry> {
  static constexpr auto type = "record";
  std::string source;
  int page_number = 0, page_count = 0;  ///< Pages count from 1. Both are 1 if absent.
  double byte_count = 0;                ///< The file's size, as an estimate of the work.
  double done_fraction = 0;             ///< Of the file so far.
  /// Other paths that loading the page reads. The host never overwrites them, and `--resume` detects their changes.
  std::vector<std::string> files;
  Value content;  ///< That of the request, which the host passes on to writers.

  PageEntry() = default;
  explicit PageEntry(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("source", &PageEntry::source, required_field);
    visit("page", &PageEntry::page_number);
    visit("pages", &PageEntry::page_count);
    visit("bytes", &PageEntry::byte_count);
    visit("done", &PageEntry::done_fraction);
    visit("files", &PageEntry::files);
    visit("content", &PageEntry::content);
  }
};

/// Requires `bool open(const OpenRequest&)` and `std::optional<PageEntry> next()`. Optional constant:
/// `protected_suffixes`.
struct __attribute__((visibility("hidden"))) ReaderExtension {
  static constexpr auto id = MIDAD_READER_EXTENSION;
  template <class S>
  static constexpr midad_reader table = [] {
    midad_reader reader{sizeof reader, nullptr, nullptr, nullptr};
    if constexpr (requires { S::protected_suffixes; }) reader.protected_suffixes = S::protected_suffixes;
    reader.open = [](void* self, const midad_value* request) {
      return detail::call_member<S>(self, [&](S& stage) { return stage.open(OpenRequest(Value::share(request))); });
    };
    reader.next = [](void* self) {
      return detail::call_member<S>(self, [](S& stage) {
        const std::optional<PageEntry> entry = stage.next();
        return entry ? Value(*entry) : Value();
      });
    };
    return reader;
  }();
};

struct WriterOptions : RecordView<WriterOptions> {
  std::vector<std::string> field_names;  ///< Of a form.
  std::string existing_text;             ///< "replace" or "skip".
  bool is_pdfa = false;

  WriterOptions() = default;
  explicit WriterOptions(const Value& value) { read_fields(value); }
  static void visit_fields(auto&& visit) {
    visit("fields", &WriterOptions::field_names);
    visit("existing_text", &WriterOptions::existing_text);
    visit("pdfa", &WriterOptions::is_pdfa, required_field);
  }
};

/// Requires the constant `suffix`. Optional constants: `writer_flags`, `media_type` and `signature`. Optional members,
/// which return text, bytes or nothing: `begin(const WriterOptions&)` and `end()`.
struct __attribute__((visibility("hidden"))) WriterExtension {
  static constexpr auto id = MIDAD_WRITER_EXTENSION;
  template <class S>
  static constexpr midad_writer table = [] {
    midad_writer writer{sizeof writer, 0, S::suffix, nullptr, nullptr, nullptr, nullptr};
    if constexpr (requires { S::writer_flags; }) writer.flags = S::writer_flags;
    if constexpr (requires { S::media_type; }) writer.media_type = S::media_type;
    if constexpr (requires { S::signature; }) writer.signature = S::signature;
    if constexpr (requires { &S::begin; }) {
      writer.begin = [](void* self, const midad_value* options) {
        return detail::call_member<S>(self,
                                      [&](S& stage) { return stage.begin(WriterOptions(Value::share(options))); });
      };
    }
    if constexpr (requires { &S::end; }) {
      writer.end = [](void* self) { return detail::call_member<S>(self, [](S& stage) { return stage.end(); }); };
    }
    return writer;
  }();
};

}  // namespace midad
