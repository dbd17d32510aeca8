#include "session/editing/page_writer.hpp"

namespace midad {

PageWriter::PageWriter(const Registry& registry, const std::string& format, Sink sink)
    : writer_(find_writer(registry, format)), traits_(get_writer_traits(writer_)), sink_(std::move(sink)) {}

void PageWriter::begin_file(const std::filesystem::path& target) {
  target_ = target;
  page_count_ = 0;
  has_content_ = false;
  WriterOptions options;
  options.existing_text = "replace";
  header_ = begin_output(writer_, options);
}

void PageWriter::write_page(const Value& row, Document document, const Entry& entry) {
  document.set(&Document::target, target_.string()).set(&Document::index, page_count_++);
  document.set(&Document::is_among_pages, entry.page_count > 1);
  const Value output = writer_.call(std::array<Value, 2>{row, document}).checked();
  WriterResult result = output.kind() == MIDAD_RECORD ? WriterResult(output) : WriterResult();
  if (output.kind() != MIDAD_RECORD) result.content = output;

  const auto write_files = [&](std::string_view stem, const Value& files) {
    for (size_t i = 0; i < files.size(); ++i)
      sink_(std::string(stem).append(files.name(i)), files.items()[i].get_bytes());
  };
  const std::string_view target = target_.native();
  write_files(target, result.side_files);
  write_files(target.substr(0, target.size() - traits_.suffix.size()), result.sibling_files);
  if (result.is_omitted) return;
  if (!std::exchange(has_content_, true)) sink_(target_, header_ ? header_.get_bytes() : "");
  if (result.content) sink_(target_, result.content.get_bytes());
}

void PageWriter::finish_file() {
  if (!has_content_) return;
  while (const Value trailer = end_output(writer_)) {
    sink_(target_, trailer.get_bytes());
    if (!traits_.has(MIDAD_WRITES_AT_END)) break;
  }
}

}  // namespace midad
