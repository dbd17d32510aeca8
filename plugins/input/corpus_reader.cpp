// The reader of text without images, for language models.
#include <midad/document.hpp>
#include <midad/io.hpp>
#include <midad/plugin.hpp>

#include "lib/files/files.hpp"

namespace midad {
namespace {

class CorpusReader {
 public:
  static constexpr auto name = "corpus";
  static constexpr auto summary = "Reads a .txt file that is named as training data, for a language model.";
  static constexpr uint32_t flags = MIDAD_READER;
  using Extensions = ExtensionList<ReaderExtension>;

  bool open(const OpenRequest& request) {
    if (!request.directory.empty() || !request.is_training) return false;
    path_ = request.path;
    if (get_extension(path_) != ".txt" || to_lower_case(path_).ends_with(".gt.txt")) return false;
    line_reader_.emplace(path_);
    return true;
  }

  /// The entry carries the fields of its document.
  std::optional<PageEntry> next() {
    Document document;
    for (std::optional<std::string> text;
         line_reader_ && document.lines.size() < lines_per_entry && (text = line_reader_->next());)
      document.lines.emplace_back().set(&InputLine::text, std::move(*text)).is_corpus = true;
    if (document.lines.empty()) return std::nullopt;
    PageEntry entry;
    entry.source = path_;
    entry.unknown_fields = Record(document);
    return entry;
  }

  Value operator()(const PageEntry& entry, const OpenRequest&) const { return entry.unknown_fields; }

 private:
  static constexpr size_t lines_per_entry = 64;

  std::string path_;
  std::optional<LineReader> line_reader_;
};

}  // namespace
}  // namespace midad

MIDAD_PLUGIN(midad::CorpusReader)
