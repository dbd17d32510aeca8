#include "runtime/format.hpp"

#include <format>
#include <fstream>

#include "host/context.hpp"
#include "runtime/job.hpp"

namespace fs = std::filesystem;

namespace midad {

const StageType& find_writer(const Registry& registry, const std::string& format) {
  std::vector<std::string> formats;
  for (const auto& [name, type] : registry.get_stages()) {
    if (!type.has(MIDAD_WRITER)) continue;
    if (name == format) return type;
    formats.push_back(name);
  }
  throw registry.make_unknown_name_error("format", format, formats);
}

Format::Format(const Registry& registry, const std::string& format, const OutputOptions& options,
               OverwritePolicy& policy)
    : name(format),
      provenance(identify_output(options.job, std::vector<Value>{format, options.existing_text, options.is_pdfa})),
      writer_(find_writer(registry, format)),
      traits_(get_writer_traits(writer_)),
      write_bytes_(options.write_bytes),
      policy_(policy) {
  WriterOptions writer_options;
  writer_options.field_names = options.field_names;
  writer_options.existing_text = options.existing_text;
  writer_options.is_pdfa = options.is_pdfa;
  writer_options_ = writer_options;
}

bool Format::is_signed(const fs::path& path) const {
  std::string header(8192, '\0');
  std::ifstream(path, std::ios::binary).read(header.data(), std::ssize(header));
  return has_signature() && header.contains(traits_.signature);
}

void Format::begin_file(const fs::path& path, size_t resume_offset, size_t resumed_page_count) {
  path_ = path;
  path.empty() && write_bytes_ ? file_.emplace(write_bytes_) : file_.emplace(path, resume_offset);
  page_count_ = resumed_page_count;
  failure_count = omitted_page_count_ = 0;
  const Value header = begin_output(writer_, writer_options_);
  if (header && resume_offset == 0) file_->write(header.get_bytes());
}

void Format::write_extra_files(const std::string& stem, const Value& files) {
  for (size_t i = 0; i < files.size(); ++i) {
    const fs::path path = stem + std::string(files.name(i));
    const std::string_view bytes = files.items()[i].get_bytes();
    // An interrupted run may have written it already.
    if (fs::exists(path) && fs::file_size(path) == bytes.size() && read_file(path, bytes.size()) == bytes) continue;
    OutputFile file(path);
    file.write(bytes);
    policy_.commit_file(file, provenance);
  }
}

void Format::write_page(const PageResult& page, const Value& row) {
  const bool has_failed = static_cast<bool>(page.find_error());
  if (is_single_page() && page.document.is_skipped) return;
  if (is_single_page() && page_count_ > 0 && !has_failed)
    throw Error(std::format("a file of the format {} holds one page; add -o DIRECTORY/ to write one for each", name));
  Document host_fields;
  host_fields.set(&Document::target, path_.string()).set(&Document::index, page_count_);
  host_fields.set(&Document::is_among_pages, page.entry.page_count > 1);
  if (page.entry.content.kind() == MIDAD_BYTES) host_fields.content = page.entry.content;
  Record document = page.loaded_value.is_error() ? Record() : Record(page.loaded_value);
  const Value output = writer_.call(std::array<Value, 2>{row, document.update(Record(Value(host_fields)))}).checked();
  page_count_ += !has_failed;

  WriterResult result = output.kind() == MIDAD_RECORD ? WriterResult(output) : WriterResult();
  if (output.kind() != MIDAD_RECORD) result.content = output;
  omitted_page_count_ += result.is_omitted && !has_failed;
  if (path_.empty()) {
    RunContext::get_current().clear_progress();
  } else {
    const std::string& target = path_.native();
    write_extra_files(target, result.side_files);
    write_extra_files(target.ends_with(get_suffix()) ? target.substr(0, target.size() - get_suffix().size())
                                                     : fs::path(target).replace_extension().string(),
                      result.sibling_files);
  }
  if (result.content) file_.value().write(result.content.get_bytes());
  if (path_.empty()) file_.value().flush();
}

void Format::finish_file() {
  if (!file_) return;
  const bool is_required_page_missing = page_count_ == 0 && (is_single_page() || is_written_at_end());
  const bool is_omitted = omitted_page_count_ > 0 && omitted_page_count_ == page_count_;
  if (!is_required_page_missing && !is_omitted) {
    while (const Value trailer = end_output(writer_)) {
      file_->write(trailer.get_bytes());
      if (!is_written_at_end()) break;
    }
    policy_.commit_file(*file_, provenance, failure_count);
  } else {
    file_->discard_partial_file();
  }
  file_.reset();
}

}  // namespace midad
